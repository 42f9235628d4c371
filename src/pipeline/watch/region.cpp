#include "pipeline/watch/region.h"

#include <algorithm>

#include "core/error.h"

namespace inferry::pipeline {

Region::Region(std::vector<Point> corners) : corners_(std::move(corners)) {
  if (corners_.empty()) return;
  if (corners_.size() == 2) {
    const Point a = corners_[0];
    const Point b = corners_[1];
    corners_ = {a, {b[0], a[1]}, b, {a[0], b[1]}};
  }
  bool has_area = false;
  const Point first = corners_[0];
  Point previous = corners_.back();
  for (const Point& corner : corners_) {
    if (!(corner[0] >= 0 && corner[0] <= 1 && corner[1] >= 0 && corner[1] <= 1)) {
      fail_usage(
          "roi takes fractions from 0 to 1, counted from the top left; divide pixels by the picture's width "
          "and height, so that 640,180 in 1280x720 is 0.5,0.25");
    }
    has_area |= (corner[0] - first[0]) * (previous[1] - first[1]) !=
                (corner[1] - first[1]) * (previous[0] - first[0]);
    previous = corner;
  }
  if (!has_area) fail_usage("roi encloses nothing; give two opposite corners, or those of a polygon");
}

bool Region::holds(const Box& box, Size picture) const {
  if (corners_.empty()) return true;
  const double x = (box.x1 + box.x2) / 2.0 / std::max(picture.width, 1);
  const double y = (box.y1 + box.y2) / 2.0 / std::max(picture.height, 1);
  // A ray from within crosses an odd number of sides.
  bool inside = false;
  Point from = corners_.back();
  for (const Point& to : corners_) {
    if ((from[1] > y) != (to[1] > y) && x < from[0] + (y - from[1]) / (to[1] - from[1]) * (to[0] - from[0]))
      inside = !inside;
    from = to;
  }
  return inside;
}

}  // namespace inferry::pipeline
