#include "core/data/quadrilateral.h"

#include <algorithm>
#include <cmath>

namespace inferry {
namespace {

struct ClippedPolygon {
  using Point = std::array<double, 2>;

  /// Clockwise, and measured from `origin`, so that a small box far away keeps its digits.
  static ClippedPolygon of(const Quadrilateral& corners, const Point& origin) {
    ClippedPolygon polygon;
    for (const auto& [x, y] : corners) polygon.points[polygon.count++] = {x - origin[0], y - origin[1]};
    if (polygon.area() < 0) std::swap(polygon.points[1], polygon.points[3]);
    return polygon;
  }

  /// What lies to the right of a line, by Sutherland and Hodgman.
  ClippedPolygon right_of(const Point& from, const Point& to) const {
    const auto depth = [&](const Point& point) {
      return (to[0] - from[0]) * (point[1] - from[1]) - (to[1] - from[1]) * (point[0] - from[0]);
    };
    ClippedPolygon kept;
    for (std::size_t i = 0; i < count; ++i) {
      const Point& here = points[i];
      const Point& next = points[(i + 1) % count];
      const double before = depth(here);
      const double after = depth(next);
      if (before >= 0) kept.points[kept.count++] = here;
      if ((before >= 0) == (after >= 0)) continue;
      const double part = before / (before - after);
      kept.points[kept.count++] = {std::lerp(here[0], next[0], part), std::lerp(here[1], next[1], part)};
    }
    return kept;
  }

  /// Positive if it goes clockwise in a picture.
  double area() const {
    double twice = 0;
    for (std::size_t i = 0; i < count; ++i)
      twice += points[i][0] * points[(i + 1) % count][1] - points[i][1] * points[(i + 1) % count][0];
    return twice / 2;
  }

  std::array<Point, 20> points{};  // Even where rounding makes it concave, a cut adds only half as many.
  std::size_t count = 0;
};

}  // namespace

double iou_of_outlines(const Quadrilateral& a, const Quadrilateral& b) {
  const ClippedPolygon first = ClippedPolygon::of(a, a[0]);
  const ClippedPolygon second = ClippedPolygon::of(b, a[0]);
  ClippedPolygon common = first;
  for (std::size_t i = 0; i < b.size(); ++i)
    common = common.right_of(second.points[i], second.points[(i + 1) % b.size()]);
  const double shared = std::min(common.area(), second.area());  // A point's sides cut nothing off.
  return shared > 0 ? shared / (first.area() + second.area() - shared) : 0;
}

}  // namespace inferry
