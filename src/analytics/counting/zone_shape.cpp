#include "analytics/counting/zone_shape.h"

#include <limits>
#include <utility>

namespace inferry::pipeline {
namespace {

bool lies_on_border(const std::array<double, 2>& from, const std::array<double, 2>& to) {
  const auto in_axis = [&](std::size_t axis) {
    return from[axis] == to[axis] && (to[axis] == 0 || to[axis] == 1);
  };
  return in_axis(0) || in_axis(1);
}

}  // namespace

Whereabouts whereabouts_of(const Box& box, CountBy part, const Polygon& zone, Size picture) {
  const Position at = anchor_of(box, part, picture);
  double twice_area = 0;
  double perimeter = 0;
  double nearest = std::numeric_limits<double>::infinity();
  bool is_near = false;
  auto previous = zone.back();
  for (const auto& corner : zone) {
    const auto start = std::exchange(previous, corner);
    const Position from = position_of(start, picture);
    const Position along = position_of(corner, picture) - from;
    twice_area += cross_product(from, along);
    perimeter += std::abs(along);
    if (start == corner || lies_on_border(start, corner)) continue;
    const Position away =
        at - from - along * std::clamp(dot_product(along, at - from) / std::norm(along), 0.0, 1.0);
    nearest = std::min(nearest, std::abs(away));
    is_near |= std::abs(away) <= jitter_of(box, away, picture);
  }
  const auto [x, y] = fractions_of(at, picture);
  if (!encloses(zone, x, y)) return is_near ? Whereabouts::just_outside : Whereabouts::outside;
  // The middle of a zone that is narrow for the box is still well within it: half of a strip, by this
  // measure.
  const double core = std::abs(twice_area) / perimeter / 4;
  return is_near && nearest < core ? Whereabouts::just_inside : Whereabouts::inside;
}

}  // namespace inferry::pipeline
