#pragma once

#include <array>

namespace inferry {

/// The x and y of the corners of a convex one, either way round.
using Quadrilateral = std::array<std::array<double, 2>, 4>;

/// The shared area over the covered area; 0 if either has none.
double iou_of_outlines(const Quadrilateral& a, const Quadrilateral& b);

}  // namespace inferry
