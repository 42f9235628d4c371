#pragma once

#include "media/drawing/painter.h"

namespace inferry::media {

/// Draws labels where they hide no earlier one, so the most wanted must come first.
class LabelLayout {
 public:
  explicit LabelLayout(const Painter& painter) : painter_(painter) {}

  /// At the first of these top left corners that is free. False, with nothing drawn, if none is.
  bool put(std::span<const Point> corners, std::string_view text, Color color) {
    const int width = painter_.label_width(text);
    for (const Point& corner : corners) {
      const Rect area = painter_.label_area(corner, width);
      const auto meets = [&](const Rect& other) {
        return area.x < other.x + other.width && other.x < area.x + area.width &&
               area.y < other.y + other.height && other.y < area.y + area.height;
      };
      if (std::ranges::any_of(taken_, meets)) continue;
      painter_.label(area.x, area.y, text, color);
      taken_.push_back(area);
      return true;
    }
    return false;
  }

  /// Above the box if there is room, else within it or below it, and always touching it.
  bool put_at(const Rect& box, std::string_view text, Color color) {
    const int row = painter_.label_height();
    const int bottom = box.y + box.height;
    const int flush_right = box.x + box.width - painter_.label_width(text);
    std::vector<Point> corners;
    for (const int y : {box.y - row, box.y, box.y + row, bottom, bottom - row, box.y + 2 * row}) {
      if (y > bottom) continue;
      corners.push_back({box.x, y});
      corners.push_back({flush_right, y});
    }
    return put(corners, text, color);
  }

  /// Around the point, or else a row or two above or below.
  bool put_around(Point centre, std::string_view text, Color color) {
    const int row = painter_.label_height();
    std::vector<Point> corners;
    for (const int rows : {0, -1, 1, -2, 2})
      corners.push_back({centre.x - painter_.label_width(text) / 2, centre.y - row / 2 + rows * row});
    return put(corners, text, color);
  }

 private:
  const Painter& painter_;
  std::vector<Rect> taken_;  // They do not overlap, so the picture's size bounds their number.
};

}  // namespace inferry::media
