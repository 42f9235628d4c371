// From a map of probabilities to the outlines of what is likely, in time that is linear in the map.
#pragma once

#include <vector>

#include "families/text/rectangle.h"
#include "inferry/frame.h"
#include "kernels/matrix.h"

namespace inferry::families::text {

struct Region {
  float score = 0;             ///< The mean of its pixels.
  std::vector<Point> outline;  ///< The outer corners of its rows, by y and then by x.
};

/// A model's map, with one cell for each pixel, row by row.
struct ProbabilityMap {
  kernels::Matrix values;
  Size size;
  bool has_logits = false;

  float at(int x, int y) const;

  /// The pixels over `threshold` that touch, also at corners. Those that are fewer than three pixels high or
  /// wide are left out. Throws if a value is no probability.
  std::vector<Region> regions(float threshold) const;
};

}  // namespace inferry::families::text
