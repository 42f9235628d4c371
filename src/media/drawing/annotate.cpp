#include "media/drawing/annotate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "kernels/preprocess.h"
#include "media/drawing/map_picture.h"
#include "media/drawing/overlay_drawing.h"

namespace inferry {
namespace {

using namespace media;

/// Which of COCO's 17 keypoints are joined: the face, the arms, the trunk and the legs.
constexpr std::size_t coco_limbs[][2] = {{0, 1},  {0, 2},   {1, 3},   {2, 4},   {3, 5},   {4, 6},
                                         {5, 7},  {7, 9},   {6, 8},   {8, 10},  {5, 6},   {5, 11},
                                         {6, 12}, {11, 12}, {11, 13}, {13, 15}, {12, 14}, {14, 16}};

std::string caption(const Classification& item) {
  return fmt::format("{} {:.2f}", one_line(item.label), item.score);
}

std::string caption(const Detection& item) {
  const std::string track = item.track ? fmt::format(" #{}", *item.track) : "";
  // What was read stands alone, since a page has no room for more.
  for (const Detection::Crop& crop : item.then) {
    if (crop.text && !trim(*crop.text).empty()) return one_line(*crop.text) + track;
  }
  std::string text = fmt::format("{}{} {:.2f}", one_line(item.label), track, item.score);
  for (const Detection::Crop& crop : item.then) {
    if (!crop.classes.empty()) text += " | " + caption(crop.classes[0]);
  }
  return text;
}

/// With those that a cascade found within them, each before the one that it lies in.
void gather(const std::vector<Detection>& detections, std::vector<const Detection*>& all) {
  for (const Detection& detection : detections) {
    for (const Detection::Crop& crop : detection.then) gather(crop.detections, all);
    all.push_back(&detection);
  }
}

/// From the source picture's pixels to those that are drawn on.
struct Scale {
  Size from;
  Size to;

  /// It lies at most `beyond` times the picture's side outside it.
  Point point(float x, float y, double beyond = 0) const {
    const auto scaled = [&](float value, int target, int source) {
      const double fraction = std::isnan(value) ? 0 : 1.0 * value / source;
      return static_cast<int>(std::lround(std::clamp(fraction, -beyond, 1 + beyond) * target));
    };
    return {scaled(x, to.width, from.width), scaled(y, to.height, from.height)};
  }

  Rect rect(const Box& box) const {
    const Point first = point(box.x1, box.y1);
    const Point last = point(box.x2, box.y2);
    return {first.x, first.y, last.x - first.x, last.y - first.y};
  }
};

void draw_keypoints(const Painter& painter, const Scale& scale, const std::vector<Keypoint>& points) {
  const auto is_seen = [&](std::size_t i) { return points[i].score >= 0.5F; };
  const auto place = [&](std::size_t i) { return scale.point(points[i].x, points[i].y); };
  for (const auto& [from, to] : coco_limbs) {
    // Odd numbers are the left side.
    if (points.size() == 17 && is_seen(from) && is_seen(to))
      painter.line(place(from), place(to), color_of(1 + static_cast<int>(from % 2 + to % 2)));
  }
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (is_seen(i)) painter.dot(place(i), color_of(static_cast<int>(i)));
  }
}

void draw_outline(const Painter& painter, const Scale& scale, const Detection& object) {
  const Color color = color_of(object.class_id);
  const auto& corners = object.corners;
  if (corners.empty()) painter.outline(scale.rect(object.box), color);
  // A corner that was moved into the picture would turn its sides.
  const auto place = [&](std::size_t i) { return scale.point(corners[i][0], corners[i][1], 4); };
  for (std::size_t i = 0; i < corners.size(); ++i)
    painter.line(place(i), place((i + 1) % corners.size()), color);
}

/// For an oriented box, only its top left corner, which may be far from that of its `box`.
Rect caption_place(const Scale& scale, const Detection& object) {
  if (object.corners.empty()) return scale.rect(object.box);
  const auto corner =
      std::ranges::min(object.corners, {}, [](const auto& each) { return each[0] + each[1]; });
  const Point place = scale.point(corner[0], corner[1]);
  return {place.x, place.y, 0, 0};
}

bool is_shown(const Segment& segment) { return lower(segment.label) != "background"; }

void tint_segments(const Painter& painter, const std::vector<Segment>& segments) {
  for (const Segment& segment : segments) {
    if (is_shown(segment)) painter.tint(segment.mask, color_of(segment.class_id));
  }
}

/// A pixel well inside: the middle of the longest stretch in the column that halves the area.
Point heart_of(const Mask& mask) {
  std::int64_t left = (mask.area() + 1) / 2;
  Point heart{-1, 0};
  int longest = 0;
  for_each_stretch(mask, [&](int x, int top, int bottom) {
    if (x != heart.x && left <= 0) return;
    if (x != heart.x) longest = 0;
    left -= bottom - top;
    if (bottom - top <= longest) return;
    longest = bottom - top;
    heart = {x, (top + bottom) / 2};
  });
  return heart;
}

/// But for those that their label would hide.
void label_segments(const Painter& painter, LabelLayout& labels, const std::vector<Segment>& segments) {
  const Size drawn = painter.size();
  for (const Segment& segment : segments) {
    const Mask& mask = segment.mask;
    const double share = static_cast<double>(mask.area()) / mask.size.width / mask.size.height;
    if (!is_shown(segment) ||
        !(share * drawn.width * drawn.height >= 2 * std::pow(painter.label_height(), 2)))
      continue;
    const Point heart = heart_of(mask);
    const Point place =
        Scale{mask.size, drawn}.point(static_cast<float>(heart.x), static_cast<float>(heart.y));
    labels.put_around(place, one_line(segment.label), color_of(segment.class_id));
  }
}

/// The most wanted come first. In a crowd an object gets a shorter label, or none.
void draw_labels(const Result& result, const std::vector<const Detection*>& objects, const Scale& scale,
                 const Painter& painter) {
  LabelLayout labels(painter);
  int y = 0;
  const auto add_row = [&](const std::string& text, Color color) {
    labels.put(std::array{Point{0, y}}, text, color);
    y += painter.label_height();
  };
  if (has_field(result.task, ResultField::text) && result.text && !result.text->empty())
    add_row(one_line(*result.text), color_of(0));
  for (const Classification& item : result.classes) {
    if (y < painter.size().height) add_row(caption(item), color_of(item.class_id));
  }
  if (result.overlay) label_overlay(*result.overlay, painter, labels);
  for (const Detection* object : objects) {
    const Rect place = caption_place(scale, *object);
    const Color color = color_of(object->class_id);
    if (!labels.put_at(place, caption(*object), color))
      labels.put_at(place, object->track ? fmt::format("#{}", *object->track) : one_line(object->label),
                    color);
  }
  label_segments(painter, labels, result.segments);
}

void draw_result(const Result& result, const Frame& rgb) {
  const Painter painter(rgb);
  const Scale scale{result.picture.empty() ? annotated_size(result) : result.picture.upright_size(),
                    rgb.size};
  std::vector<const Detection*> objects;
  gather(result.detections, objects);
  // Maps hide what is under them, so they come first, and the best object's on top.
  for (auto object = objects.rbegin(); object != objects.rend(); ++object) {
    for (const Detection::Crop& crop : (*object)->then) {
      if (crop.map) inlay(*crop.map, scale.from, rgb);
    }
  }
  tint_segments(painter, result.segments);
  for (const Detection* object : objects) {
    if (object->mask) painter.tint(*object->mask, color_of(object->class_id));
    for (const Detection::Crop& crop : object->then) tint_segments(painter, crop.segments);
  }
  if (result.overlay) draw_overlay(*result.overlay, painter);
  for (const Detection* object : objects) {
    draw_outline(painter, scale, *object);
    draw_keypoints(painter, scale, object->keypoints);
  }
  draw_labels(result, objects, scale, painter);  // Last, so that no line crosses them.
}

/// Where a picture lies in `size`: centred and in its own shape, unless that differs only by rounding.
Rect place_in(Size size, Size picture) {
  const std::int64_t mismatch =
      std::int64_t{size.width} * picture.height - std::int64_t{size.height} * picture.width;
  if (std::abs(mismatch) <= std::int64_t{2} * std::max(picture.width, picture.height))
    return {0, 0, size.width, size.height};
  const Size fitted = letterboxed(picture, size, Alignment::center);
  return {(size.width - fitted.width) / 2, (size.height - fitted.height) / 2, fitted.width, fitted.height};
}

}  // namespace

Frame annotated(const Result& result, Size size) {
  const Frame backdrop = result.map ? picture_of(*result.map) : result.picture;
  const Size picture = backdrop.upright_size();
  ImageTransform transform = ImageTransform::stretch(picture, size);
  const bool is_evened = size == Size{picture.width + picture.width % 2, picture.height + picture.height % 2};
  if (is_evened) {
    // The last row or column is repeated, since stretching by one pixel would blur all.
    transform.source = ImageTransform::stretch(size, size).source;
  } else {
    transform.target = place_in(size, picture);
  }
  Frame rgb = kernels::to_upright_rgb(backdrop, transform);
  rgb.time = result.picture.time;
  Frame inner = rgb;
  inner.size = is_evened ? picture : Size{transform.target.width, transform.target.height};
  inner.planes[0].data += transform.target.y * rgb.planes[0].stride + std::ptrdiff_t{3} * transform.target.x;
  draw_result(result, inner);
  return rgb;
}

}  // namespace inferry
