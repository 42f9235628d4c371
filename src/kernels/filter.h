#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

namespace inferry::kernels {

/// Which stored samples make each output sample along one axis, and with what weights.
struct Filter {
  /// OpenCV's bilinear filter, or one of Pillow's, which widen when they shrink.
  enum class Kind { bilinear, smooth_bilinear, smooth_bicubic };

  /// No vector is longer, so loads at the end of a table stay inside it.
  static constexpr int padding = 64;

  int length = 0;           ///< Output samples.
  int taps = 0;             ///< Consecutive inputs for each; even, so that they can be read in pairs.
  bool is_compact = false;  ///< It has two taps, and any four outputs in a row read within 16 rising inputs.
  bool overshoots = false;  ///< Some weights are negative.
  int origin = 0;           ///< The first input that any output reads.
  int reach = 0;            ///< From there, past the last tap of any output.
  std::vector<std::int32_t> first;  ///< The first input of each output, from `origin`.
  std::vector<float> weights;       ///< By tap, then by output. Taps beyond the edge weigh nothing.

  const float* tap(int index) const { return weights.data() + index * first.size(); }

  /// Maps the span from `start` to `end` of `available` inputs onto `outputs`; `end < start` mirrors it.
  void build(double start, double end, int available, int outputs, Kind kind);

 private:
  std::tuple<double, double, int, int, Kind> built_{};  // The frames of a video all ask for the same.
};

}  // namespace inferry::kernels
