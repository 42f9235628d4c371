// How alike two answers are. Results are compared, and not the tensors behind them, in which a few large
// numbers can hide that every score is wrong.
#pragma once

#include "inferry/verify.h"

namespace inferry::verification {

using Figure = Verification::Figure;

/// What one side made of one sample.
struct Answer {
  Result result{};  ///< Without the picture, and with only the grid of a map.
  std::string error{};
};

struct Mean {
  double sum = 0;
  double weight = 0;

  void add(double value, double its_weight = 1) { *this += {value * its_weight, its_weight}; }
  void operator+=(const Mean& other) { *this = {sum + other.sum, weight + other.weight}; }
  double value() const { return weight > 0 ? sum / weight : 0; }
};

/// It adds up over samples. Objects weigh as much as they score.
struct Agreement {
  // Of the objects that either side reports, or of the best classes.
  Mean matched{};
  Mean box_iou{};
  Mean mask_iou{};
  Mean score_drift{};
  Mean keypoint_drift{};
  Mean visibility_drift{};
  Mean tensor_error{};
  Mean cosine{};
  Mean segment_iou{};
  Mean map_error{};
  Mean same_text{};

  /// From 0 to 1, over faint objects too, and so finer than the rest. Hypotheses are judged by it.
  Mean difference{};
  int failures = 0;

  void operator+=(const Agreement& other);

  /// Those that apply.
  std::vector<Figure> figures(double tolerance) const;
  bool is_within(double tolerance) const;
};

/// Objects count from `conf` on.
Agreement compare(const Answer& reference, const Answer& target, float conf);

/// The share of the reference's objects that the target finds at the same centre with the same score,
/// whatever their size. Those that the picture's edge cuts are left out.
Mean same_centres(const Answer& reference, const Answer& target, float conf);

/// The size of the difference over that of the reference; infinite for other shapes, or where only one is
/// finite. Channels of probabilities are judged apart from those of larger numbers, and the worse counts.
double relative_error(const Tensor& reference, const Tensor& target);

}  // namespace inferry::verification
