// Arithmetic on boxes and points that filters, tiles and blur share.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "core/data/frame.h"
#include "inferry/result.h"

namespace inferry {

inline Box hull_around(const Box& a, const Box& b) {
  return {std::min(a.x1, b.x1), std::min(a.y1, b.y1), std::max(a.x2, b.x2), std::max(a.y2, b.y2)};
}

/// In pixels, for one or more corners that are fractions of the picture.
inline Box hull_around(std::span<const std::array<double, 2>> corners, Size picture) {
  const auto as_box = [&](const std::array<double, 2>& corner) {
    const auto x = static_cast<float>(corner[0] * picture.width);
    const auto y = static_cast<float>(corner[1] * picture.height);
    return Box{x, y, x, y};
  };
  Box hull = as_box(corners[0]);
  for (const auto& corner : corners) hull = hull_around(hull, as_box(corner));
  return hull;
}

/// Where a point of the upright picture lies among the stored pixels. Both are in fractions.
inline std::array<double, 2> as_stored(std::array<double, 2> point, Orientation orientation) {
  using enum Orientation;
  if (swaps_axes(orientation)) std::swap(point[0], point[1]);
  const bool both = orientation == turn_180 || orientation == transverse;
  if (both || orientation == mirror || orientation == turn_270) point[0] = 1 - point[0];
  if (both || orientation == flip || orientation == turn_90) point[1] = 1 - point[1];
  return point;
}

}  // namespace inferry
