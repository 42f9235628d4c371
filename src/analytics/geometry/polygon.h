#pragma once

#include <array>
#include <string_view>
#include <vector>

namespace inferry::pipeline {

/// Each corner is {x, y}, in fractions of the picture.
using Polygon = std::vector<std::array<double, 2>>;

/// Throws `UsageError`, about `what`, for a point outside the picture.
void check_fractions(const Polygon& points, std::string_view what);

/// From its corners, or from two of a rectangle's. Throws `UsageError`, about `what`, if they make none.
Polygon polygon_of(Polygon corners, std::string_view what);

bool encloses(const Polygon& corners, double x, double y);

}  // namespace inferry::pipeline
