// The vectorised code, once for each instruction set. No kernel touches a byte of a tensor beyond those that
// it is given. Weights and tiles are the engine's own, and are padded to whole vectors.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "builtin/kernels/functions.h"

namespace inferry::builtin {

using Index = std::int64_t;

constexpr Index divide_up(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index step) { return divide_up(value, step) * step; }

/// Rows and columns in memory. The strides are in elements, and 0 repeats one.
struct Block {
  void* data = nullptr;
  Index row_stride = 0;
  Index column_stride = 1;
};

struct MapCall {
  Function function = Function::copy;
  Parameters parameters{};
  Index rows = 0;
  Index columns = 0;
  Block out{};
  Block a{};
  Block b{};
};

/// What a matrix product multiplies. A 32-bit word holds one, two or four of them.
enum class Factors { float32, bfloat16, int8 };

constexpr Index factors_in_word(Factors factors) { return Index{1} << static_cast<int>(factors); }

inline constexpr Index block_rows = 6;     ///< The rows of a product that are in registers at once.
inline constexpr Index widest_panel = 64;  ///< Its columns, at most.

/// The left side of a product. Each row is pieced together from segments, wherever they lie, so that the
/// taps of a filter, its padding, a concatenation and an upsampling need no copy.
struct Rows {
  const std::byte* const* pointers = nullptr;  ///< [segment][row]
  Index count = 0;
  std::span<const Index> depths{};  ///< The words in each segment.
  Index words = 0;                  ///< In all of them.
  Index offset = 0;                 ///< Bytes, added to each pointer.
};

/// Parts of tensors that will soon be read or written. Fetched a little at a time during the products, they
/// are in the cache when a transform or an epilogue wants all of them at once.
class Upcoming {
 public:
  using Bytes = std::span<const std::byte>;

  void add(Bytes bytes) {
    if (count_ < ranges_.size()) ranges_[count_++] = bytes;
    total_ += bytes.size();
  }

  /// So many blocks of rows will be multiplied.
  void spread_over(Index blocks) { quota_ = (total_ + total_ / 4) / blocks + 64; }

  /// For one block.
  Bytes take(std::size_t most) {
    if (count_ == 0) return {};
    Bytes& range = ranges_[count_ - 1];
    const Bytes taken = range.first(std::min({range.size(), quota_, most}));
    range = range.subspan(taken.size());
    if (range.empty()) --count_;
    return taken;
  }

 private:
  std::array<Bytes, 8> ranges_;
  std::size_t count_ = 0;
  std::size_t total_ = 0;
  std::size_t quota_ = 0;
};

/// out = rows x weights + bias
struct Product {
  Rows rows{};
  const float* weights = nullptr;  ///< [word][column], whatever the words hold.
  Index weight_stride = 0;
  Index columns = 0;
  const float* bias = nullptr;            ///< May be null.
  const std::int32_t* offsets = nullptr;  ///< For 8 bits, out = (sum + offsets) * scales + bias.
  const float* scales = nullptr;
  float* out = nullptr;
  Index out_stride = 0;
  const float* next_weights = nullptr;  ///< If set, as many as these are fetched from there meanwhile.
  Upcoming* upcoming = nullptr;
};

/// Winograd's F(2x2, 3x3) and F(4x4, 3x3), and for stride 2 F(4, 2) on the even pixels with the odd ones
/// multiplied as they are.
enum class Tiling { f2, f4, f4_stride2 };

constexpr int inputs_of(Tiling tiling) { return tiling == Tiling::f2 ? 4 : tiling == Tiling::f4 ? 6 : 9; }
constexpr int outputs_of(Tiling tiling) { return tiling == Tiling::f2 ? 2 : 4; }

/// F(4, 3) interpolates at 0, at plus and minus this and its inverse, and at infinity. That loses about a
/// third of the precision that the usual 1 and 2 do.
inline constexpr float f4_point = 0.70710678F;
inline constexpr float stride2_point = 0.5F;  ///< Besides 0, 1, -1 and infinity.

struct InputTile {
  const float* data = nullptr;
  std::array<Index, 9> rows{};  ///< Offsets from `data`; negative for padding.
  std::array<Index, 9> columns{};
  Index channels = 0;
  float* out = nullptr;  ///< [position][channel]
  Index position_stride = 0;
};

struct OutputTile {
  const float* products = nullptr;  ///< [position][channel]
  Index position_stride = 0;
  Index channels = 0;
  const float* bias = nullptr;
  float* out = nullptr;  ///< [row][column][channel]
  Index row_stride = 0;
};

struct Kernels {
  const char* name = "";
  Index lanes = 0;  ///< Floats in a vector.
  Index panel = 0;  ///< The most columns of a `Product`.

  /// Whether `Factors::int8` takes its rows as signed bytes. The weights always are.
  bool has_signed_rows = false;

  /// By `Factors`; null where the processor has no instruction for them.
  std::array<void (*)(const Product&), 3> multiply{};

  /// Each column on its own, with a segment for each tap. `out` needs room for whole blocks of rows.
  void (*depthwise)(const Product&) = nullptr;
  void (*window_maximum)(const Product&) = nullptr;

  std::array<void (*)(const InputTile&), 3> transform_input{};  ///< By `Tiling`.
  std::array<void (*)(const OutputTile&), 3> transform_output{};

  void (*map)(const MapCall&) = nullptr;
  void (*softmax)(const float* in, float* out, Index length) = nullptr;

  /// Does nothing but `rounds` times 12 multiplications of vectors, to measure the processor by.
  float (*peak)(Index rounds) = nullptr;

  bool has(Factors factors) const { return multiply[static_cast<int>(factors)] != nullptr; }
};

/// Those that this processor can run, the best first.
const std::vector<Kernels>& available_kernels();

}  // namespace inferry::builtin
