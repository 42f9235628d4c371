#include "media/drawing/overlay_drawing.h"

#include <complex>

namespace inferry::media {
namespace {

using Mark = detail::Overlay::Mark;

Color color_of_mark(const Mark& mark) { return mark.is_lit ? Color{255, 205, 110} : Color{255, 255, 255}; }

std::vector<Point> in_pixels(const detail::Overlay::Points& fractions, Size size) {
  std::vector<Point> points;
  for (const auto& [x, y] : fractions)
    points.push_back({static_cast<int>(std::lround(x * (size.width - 1))),
                      static_cast<int>(std::lround(y * (size.height - 1)))});
  return points;
}

void draw_path(const Painter& painter, const std::vector<Point>& points, Color color, int bolder = 0) {
  for (std::size_t i = 1; i < points.size(); ++i) painter.line(points[i - 1], points[i], color, bolder);
}

/// It stands on the middle of the line, and points in.
std::vector<Point> arrow_on(Point from, Point to, int length) {
  using Vector = std::complex<double>;
  const Vector along(to.x - from.x, to.y - from.y);
  if (along == Vector()) return {};
  const auto at = [&](double sideways, double inwards) {
    const Vector offset = along * (0.5 + Vector(sideways, inwards) * (length / std::abs(along)));
    return Point{from.x + static_cast<int>(std::lround(offset.real())),
                 from.y + static_cast<int>(std::lround(offset.imag()))};
  };
  return {at(0, 0), at(0, 1), at(-0.35, 0.6), at(0, 1), at(0.35, 0.6)};
}

}  // namespace

void draw_overlay(const detail::Overlay& overlay, const Painter& painter) {
  for (const Mark& mark : overlay.marks) {
    std::vector<Point> points = in_pixels(mark.points, painter.size());
    const bool is_line = points.size() == 2;
    const std::vector<Point> arrow =
        is_line ? arrow_on(points[0], points[1], painter.label_height()) : std::vector<Point>();
    if (!is_line) points.push_back(points.front());
    // A dark rim shows them on any ground.
    for (const int bolder : {1, 0}) {
      const Color color = bolder > 0 ? Color{20, 20, 20} : color_of_mark(mark);
      draw_path(painter, points, color, bolder);
      draw_path(painter, arrow, color, bolder);
    }
  }
  for (const detail::Overlay::Trail& trail : overlay.trails) {
    const std::vector<Point> points = in_pixels(trail.points, painter.size());
    draw_path(painter, points, color_of(trail.class_id));
    painter.dot(points.back(), color_of(trail.class_id));
  }
}

void label_overlay(const detail::Overlay& overlay, const Painter& painter, LabelLayout& labels) {
  const int row = painter.label_height();
  for (const Mark& mark : overlay.marks) {
    const std::vector<Point> points = in_pixels(mark.points, painter.size());
    // At a line's start, which leaves its arrow free, or at a zone's top left.
    const Point start = points.size() == 2
                            ? points[0]
                            : std::ranges::min(points, {}, [](Point each) { return each.x + each.y; });
    const bool runs_left = points.size() == 2 && points[1].x < start.x;
    const int x = runs_left ? start.x - painter.label_width(mark.caption) : start.x;
    std::vector<Point> corners;
    for (const int rows : {-1, 0, -2, 1, -3, 2, 3}) corners.push_back({x, start.y + rows * row});
    labels.put(corners, mark.caption, color_of_mark(mark));
  }
}

}  // namespace inferry::media
