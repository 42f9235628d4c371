#pragma once

#include <vector>

#include "kernels/matrix.h"

namespace inferry::kernels {

/// The greatest value of a cell.
struct Peak {
  std::int64_t cell = 0;
  int channel = 0;
  float value = 0;

  bool operator==(const Peak&) const = default;
};

/// The first of equal values wins, and NaN beats everything, so that a broken model is noticed.
Peak peak_of(const Matrix& scores, std::int64_t cell);

/// The peaks that are over `threshold`, or NaN, in the order of their cells.
std::vector<Peak> find_peaks(const Matrix& scores, float threshold);

}  // namespace inferry::kernels
