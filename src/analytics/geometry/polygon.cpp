#include "analytics/geometry/polygon.h"

#include "core/error.h"

namespace inferry::pipeline {

void check_fractions(const Polygon& points, std::string_view what) {
  for (const auto& [x, y] : points) {
    if (x >= 0 && x <= 1 && y >= 0 && y <= 1) continue;
    fail_usage(
        "{} takes fractions from 0 to 1, counted from the top left; divide pixels by the picture's width and "
        "height, so that 640,180 in 1280x720 is 0.5,0.25",
        what);
  }
}

Polygon polygon_of(Polygon corners, std::string_view what) {
  check_fractions(corners, what);
  if (corners.size() == 2) {
    const auto a = corners[0];
    const auto b = corners[1];
    corners = {a, {b[0], a[1]}, b, {a[0], b[1]}};
  }
  for (std::size_t i = 2; i < corners.size(); ++i) {
    const auto& [x, y] = corners[0];
    if ((corners[i][0] - x) * (corners[i - 1][1] - y) != (corners[i][1] - y) * (corners[i - 1][0] - x))
      return corners;
  }
  fail_usage("{} encloses nothing; give two opposite corners, or those of a polygon", what);
}

bool encloses(const Polygon& corners, double x, double y) {
  // A ray from within crosses an odd number of sides.
  bool inside = false;
  auto from = corners.back();
  for (const auto& to : corners) {
    if ((from[1] > y) != (to[1] > y) && x < from[0] + (y - from[1]) / (to[1] - from[1]) * (to[0] - from[0]))
      inside = !inside;
    from = to;
  }
  return inside;
}

}  // namespace inferry::pipeline
