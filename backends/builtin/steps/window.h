// Where the taps of a filter or a pooling window lie.
#pragma once

#include "builtin/program/builder.h"

namespace inferry::builtin {

/// Each pair is along y, then x.
struct Window {
  using Pair = std::array<Index, 2>;
  Pair kernel{1, 1};
  Pair stride{1, 1};
  Pair dilation{1, 1};
  Pair pad{0, 0};  ///< Before the first pixel. What follows the last is settled by `output`.
  Pair output{1, 1};

  Index taps() const { return kernel[0] * kernel[1]; }
  Index pixels() const { return output[0] * output[1]; }

  /// The input pixel under a tap, which may be padding.
  Index source(int axis, Index at, Index tap) const {
    return at * stride[axis] - pad[axis] + tap * dilation[axis];
  }
};

/// Makes the `Rows` of output pixels: a segment for each tap and part.
class Taps {
 public:
  /// A segment has the channels of one of the `groups`. `padding` is the word that lies outside the picture.
  /// With `may_merge`, taps of few channels that follow each other in memory are one segment.
  Taps(Parts parts, const Window& window, Index groups, std::uint32_t padding, bool may_merge);

  const Parts& parts() const { return parts_; }
  Index scratch_for(Index pixels) const;
  Rows rows(const Work& work, Index first_pixel, Index count, float* scratch) const;

 private:
  struct Run {  // Of pixels in one row of the output.
    Index image, y, x, length;
  };
  void point_at(const Work& work, const Run& run, const std::byte** table, Index count) const;
  void point_at_merged(const Work& work, const Run& run, const std::byte** table, Index count,
                       float*& spare) const;

  Parts parts_;
  Window window_;
  Shape shape_;
  bool merges_;
  std::vector<Index> depths_;
  Index depths_in_all_ = 0;
  std::vector<std::uint32_t> padding_;
};

/// What a step will next touch of its input and its epilogue's tensors, when it is at the pixels from `first`
/// to `end` of `all`. Its windows reach `lead` pixels further.
Upcoming upcoming_for(const Work& work, const Parts& input, const Epilogue& epilogue, Index first, Index end,
                      Index all, Index lead);

/// Some columns of the weights, which a product keeps in registers.
struct Panel {
  Index first = 0;
  Index columns = 0;
  Index width = 0;  ///< With the padding to whole vectors.
};

/// As equal as whole vectors allow.
std::vector<Panel> panels_of(Index columns, const Kernels& kernels);

}  // namespace inferry::builtin
