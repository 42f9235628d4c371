#include "predict/cascade/crops.h"

#include <algorithm>
#include <cmath>

namespace inferry::predict {
namespace {

using kernels::Warp;
using Point = Warp::Point;

bool is_oriented(const Detection& object) { return object.corners.size() == 4; }

/// The parallelogram that is nearest to an object's corners, which need not make one.
struct OrientedBox {
  explicit OrientedBox(const Detection& object) {
    const auto corner = [&](std::size_t i) { return Point(object.corners[i][0], object.corners[i][1]); };
    centre = (corner(0) + corner(1) + corner(2) + corner(3)) / 4.0;
    width = (corner(1) + corner(2)) / 2.0 - (corner(0) + corner(3)) / 2.0;
    height = (corner(2) + corner(3)) / 2.0 - (corner(0) + corner(1)) / 2.0;
  }

  Point centre;
  Point width;
  Point height;
};

/// From the box's centre, with steps of one pixel along its sides.
Warp axes_of(const OrientedBox& box) {
  Warp axes{.origin = box.centre,
            .across = std::polar(1.0, std::arg(box.width)),
            .down = std::polar(1.0, std::arg(box.height))};
  // A flat box has only one direction.
  if (std::abs(box.width) == 0 && std::abs(box.height) > 0) axes.across = axes.down * Point(0, -1);
  if (std::abs(box.height) == 0 || (axes.down / axes.across).imag() < 0.1)
    axes.down = axes.across * Point(0, 1);
  return axes;
}

Warp with_size(Warp crop, double width, double height) {
  const Size size{std::max(static_cast<int>(std::lround(width)), 1),
                  std::max(static_cast<int>(std::lround(height)), 1)};
  crop.across *= 1.0 * crop.size.width / size.width;
  crop.down *= 1.0 * crop.size.height / size.height;
  crop.size = size;
  return crop;
}

void map_object(const Warp& crop, Size picture, Detection& object) {
  Box& box = object.box;
  if (!is_oriented(object))
    object.corners = {{box.x1, box.y1}, {box.x2, box.y1}, {box.x2, box.y2}, {box.x1, box.y2}};
  auto& corners = object.corners;
  const Point top =
      crop.to_picture(corners[1][0] - corners[0][0], corners[1][1] - corners[0][1]) - crop.origin;
  object.angle = static_cast<float>(std::arg(top));
  box = {HUGE_VALF, HUGE_VALF, -HUGE_VALF, -HUGE_VALF};
  for (auto& [x, y] : corners) {
    const Point place = crop.to_picture(x, y);
    x = static_cast<float>(place.real());
    y = static_cast<float>(place.imag());
    box = {std::min(box.x1, x), std::min(box.y1, y), std::max(box.x2, x), std::max(box.y2, y)};
  }
  for (Keypoint& point : object.keypoints) {
    const Point place = crop.to_picture(point.x, point.y);
    point.x = static_cast<float>(std::clamp<double>(place.real(), 0, picture.width));
    point.y = static_cast<float>(std::clamp<double>(place.imag(), 0, picture.height));
  }
  if (object.mask) object.mask = kernels::unwarp_mask(*object.mask, crop, picture);
}

}  // namespace

bool is_large_enough(const Detection& object, float min_size) {
  const Box& box = object.box;
  if (!is_oriented(object)) return box.x2 - box.x1 >= min_size && box.y2 - box.y1 >= min_size;
  const OrientedBox oriented(object);
  return std::isfinite(std::abs(oriented.centre)) && std::abs(oriented.width) >= min_size &&
         std::abs(oriented.height) >= min_size;
}

Rect region_of(const Box& box, float margin, Size picture) {
  const auto span = [&](float low, float high, int length) {
    const float added = margin * (high - low);
    const auto last = static_cast<float>(length);
    const float start = std::clamp(std::round(low - added), 0.0F, last - 1);
    const float end = std::clamp(std::round(high + added), start + 1, last);
    return std::pair{static_cast<int>(start), static_cast<int>(end - start)};
  };
  const auto [x, width] = span(box.x1, box.x2, picture.width);
  const auto [y, height] = span(box.y1, box.y2, picture.height);
  return {x, y, width, height};
}

Warp upright_crop_of(const Detection& object, float margin, Size picture) {
  if (!is_oriented(object)) {
    const Rect region = region_of(object.box, margin, picture);
    return {{region.width, region.height}, Point(region.x, region.y)};
  }
  const OrientedBox box(object);
  const Warp axes = axes_of(box);
  // As a plain box does, it ends where the last of the picture does.
  const std::array limits{axes.to_crop({0, 0}), axes.to_crop(Point(picture.width, 0)),
                          axes.to_crop(Point(picture.width, picture.height)),
                          axes.to_crop(Point(0, picture.height))};
  const auto span = [&](Point side, auto coordinate) {
    const auto [low, high] = std::ranges::minmax(limits, {}, coordinate);
    const double half = std::abs(side) * (0.5 + margin);
    const double start = std::clamp(-half, coordinate(low), coordinate(high));
    return std::pair{start, std::max(std::min(half, coordinate(high)) - start, 1.0)};
  };
  const auto [left, width] = span(box.width, [](Point limit) { return limit.real(); });
  const auto [top, height] = span(box.height, [](Point limit) { return limit.imag(); });
  return with_size({{1, 1}, axes.to_picture(left, top), axes.across * width, axes.down * height}, width,
                   height);
}

Warp reduced_for(const Warp& crop, Size tensor) {
  const Size size = crop.size;
  const double scale = 2 * std::max(1.0 * tensor.width / size.width, 1.0 * tensor.height / size.height);
  return scale < 1 ? with_size(crop, size.width * scale, size.height * scale) : crop;
}

void map_to_picture(const Warp& crop, Size picture, Result& found) {
  for (Detection& object : found.detections) map_object(crop, picture, object);
  for (Segment& segment : found.segments) segment.mask = kernels::unwarp_mask(segment.mask, crop, picture);
  // Some of the crop may lie beyond the picture.
  std::erase_if(found.segments, [](const Segment& segment) { return segment.mask.area() == 0; });
  std::ranges::stable_sort(found.segments, std::greater{},
                           [](const Segment& segment) { return segment.mask.area(); });
}

}  // namespace inferry::predict
