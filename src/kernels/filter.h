#pragma once

#include <cstdint>
#include <vector>

namespace inferry::kernels {

/// Which stored samples make each output sample along one axis, and with what weights.
struct Filter {
  /// No vector is longer, so loads at the end of a table stay inside it.
  static constexpr int padding = 64;

  int length = 0;                   ///< Output samples.
  int taps = 0;                     ///< Consecutive inputs for each; even, so that they can be read in pairs.
  std::vector<std::int32_t> first;  ///< The first input of each output.
  std::vector<float> weights;       ///< By tap, then by output. Taps beyond the edge weigh nothing.

  const float* tap(int index) const { return weights.data() + index * first.size(); }

  /// Maps the span from `start` to `end` of `available` inputs onto `outputs`; `end < start` mirrors it.
  /// Without `antialias` this is OpenCV's bilinear filter, and with it Pillow's.
  void build(double start, double end, int available, int outputs, bool antialias);
};

}  // namespace inferry::kernels
