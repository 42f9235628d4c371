#pragma once

#include "api.h"
#include "board.h"
#include "rga.h"

namespace inferry::rknn {

/// An input in the NPU's memory, into which RGA crops, converts and letterboxes frames that lie in a dma-buf.
class RgaInput {
 public:
  /// `pixels` is the NHWC tensor in `memory`. The others must outlive this.
  RgaInput(const Rga& rga, const Api& api, const Board& board, Handle context, Memory& memory, Tensor pixels);

  /// The processor may write to any item that `write` does not take from now on.
  void refill();

  /// False if the job is beyond RGA's limits. Throws if RGA fails within them. Adds what the processor wrote.
  bool write(std::size_t item, const Frame& picture, const ImageTransform& transform, std::int64_t& copied);

  /// Makes the processor and the devices see each other's writes.
  void synchronise() const;

 private:
  /// A dma-buf that RGA knows.
  class Imported {
   public:
    Imported(const Rga& rga, int descriptor, RgaExtent extent);
    Imported(const Imported&) = delete;
    Imported& operator=(const Imported&) = delete;
    ~Imported() { rga_.release_buffer(handle_); }

    RgaPicture as(Size size, RgaFormat format) const;

   private:
    const Rga& rga_;
    RgaExtent extent_;
    std::uint32_t handle_;
  };

  struct Border {
    Rect around;
    int level;

    bool operator==(const Border&) const = default;
  };

  bool takes(const ImageTransform& transform) const;
  std::int64_t paint(const RgaPicture& all, const Rect& item, const Border& border);

  const Rga& rga_;
  const Api& api_;
  const Board& board_;
  Handle context_;
  Memory& memory_;
  Tensor pixels_;
  RgaExtent extent_;  // The items of a batch are one tall picture.
  std::optional<Imported> imported_;
  std::vector<std::optional<Border>> borders_;          // Of the items that RGA has written in this filling.
  std::vector<std::optional<Border>> earlier_borders_;  // And in the one before.
  bool can_fill_ = true;
};

}  // namespace inferry::rknn
