// Tensors as strides over buffers, so that most changes of shape move nothing.
#pragma once

#include <memory>
#include <optional>

#include "builtin/kernels/kernels.h"
#include "core/error.h"
#include "inferry/tensor.h"

namespace inferry::builtin {

/// Refuses a graph that is wrong, or that the engine cannot run.
template <class... Args>
void require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) fail(format, std::forward<Args>(args)...);
}

/// The 256 real values of an 8-bit tensor: the multiples of `step`, from `first` times it.
struct Grid {
  float step = 1;
  int first = 0;

  bool operator==(const Grid&) const = default;
};

struct Buffer {
  /// What a graph computes is float32, integers too. Only the factors of products are narrower.
  DataType type = DataType::float32;
  Index elements = 0;

  std::shared_ptr<void> constant{};  ///< The data of a constant.
  std::vector<float> steps{};        ///< Of weights that were dequantized: one, or one for each channel.

  std::size_t number = 0;  ///< Of any other, among the program's buffers.
  Index writer = -1;       ///< The last step that writes it.
  std::optional<Grid> grid{};
  std::shared_ptr<Buffer> unrounded{};  ///< What was rounded to that grid, if that lies alike.
};

using Axes = std::vector<std::size_t>;

/// Its axes are in ONNX's order, wherever they lie in memory.
struct View {
  std::shared_ptr<Buffer> buffer{};
  Shape shape{};
  Shape strides{};  ///< In elements.
  Index offset = 0;

  std::size_t rank() const { return shape.size(); }
  bool is_constant() const { return buffer->constant != nullptr; }

  /// Of a constant.
  void* data() const;
  std::vector<double> numbers() const;

  /// The axes from the outermost in memory to the innermost.
  Axes order() const;

  /// Whether it has no gaps, and its axes lie in that order.
  bool lies_as(const Axes& axes) const;

  View permuted(const Axes& axes) const;
  View sliced(std::size_t axis, Index first, Index count, Index step = 1) const;
  View broadcast_to(const Shape& wider) const;

  /// Empty where that needs a copy.
  std::optional<View> reshaped(const Shape& other) const;
};

Index product_of(std::span<const Index> lengths);
Shape broadcast(const Shape& a, const Shape& b);

Axes plain_order(std::size_t rank);
inline const Axes channels_last{0, 2, 3, 1};

/// Dense, with `order` as that of the axes in memory. It throws for a shape that is too large.
View make_view(DataType type, const Shape& shape, const Axes& order);

/// Zeros, in plain order.
View make_constant(DataType type, const Shape& shape);
View make_constant(DataType type, const Shape& shape, const std::vector<double>& values);
inline View scalar(double value) { return make_constant(DataType::float32, {}, {value}); }

/// Calls `visit` with the offsets that one element has in each of the views, for all in plain order.
template <std::size_t Count, class Visit>
void for_each_element(const std::array<const View*, Count>& views, Visit&& visit) {
  const Shape& shape = views[0]->shape;
  Shape place(shape.size());
  std::array<Index, Count> offsets{};
  for (Index left = product_of(shape); left > 0; --left) {
    visit(offsets);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      const Index move = ++place[axis] < shape[axis] ? 1 : 1 - shape[axis];
      for (std::size_t i = 0; i < Count; ++i) offsets[i] += move * views[i]->strides[axis];
      if (move == 1) break;
      place[axis] = 0;
    }
  }
}

/// One element, of any type.
double read(const View& view, const void* data, Index offset);
void write(const View& view, void* data, Index offset, double value);

}  // namespace inferry::builtin
