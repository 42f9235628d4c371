#pragma once

#include <algorithm>
#include <cmath>

#include "core/data/frame.h"
#include "core/data/image_transform.h"
#include "core/data/mask.h"
#include "core/text.h"
#include "media/drawing/font.h"
#include "media/drawing/palette.h"

namespace inferry::media {

struct Point {
  int x;
  int y;
};

/// Draws shapes and text on an RGB picture, in sizes that suit it.
class Painter {
 public:
  explicit Painter(const Frame& rgb)
      : frame_(rgb), font_size_(std::clamp((rgb.size.width + rgb.size.height) / 80, 12, 96) / 2 * 2) {}

  Size size() const { return frame_.size; }
  int label_height() const { return font_size_ * 4 / 3; }

  /// No more than the picture's.
  int label_width(std::string_view text) const {
    int width = 2 * label_margin();
    while (!text.empty() && width < frame_.size.width)
      width += glyph_for(pop_code_point(text), font_size_).advance;
    return std::min(width, frame_.size.width);
  }

  /// From its top left corner. It moves inwards if it would leave the picture.
  Rect label_area(Point corner, int width) const {
    return {std::max(std::min(corner.x, frame_.size.width - width), 0),
            std::max(std::min(corner.y, frame_.size.height - label_height()), 0), width, label_height()};
  }

  void outline(const Rect& box, Color color) const {
    const int thickness = std::max(font_size_ / 7, 2);
    fill({box.x, box.y, box.width, thickness}, color);
    fill({box.x, box.y + box.height - thickness, box.width, thickness}, color);
    fill({box.x, box.y, thickness, box.height}, color);
    fill({box.x + box.width - thickness, box.y, thickness, box.height}, color);
  }

  /// `mask` is of the source picture, whose size may be another.
  void tint(const Mask& mask, Color color) const {
    const auto scaled = [](std::int64_t value, int to, int from) {
      return static_cast<int>((value * to + from / 2) / from);
    };
    const auto across = [&](int x) { return scaled(x, frame_.size.width, mask.size.width); };
    const auto down = [&](int y) { return scaled(y, frame_.size.height, mask.size.height); };
    for_each_stretch(mask, [&](int column, int top, int bottom) {
      for (int x = across(column), right = across(column + 1); x < right; ++x) {
        for (int y = down(top), end = down(bottom); y < end; ++y) {
          for (int i = 0; i < 3; ++i)
            pixel(x, y)[i] = static_cast<std::uint8_t>((pixel(x, y)[i] + color[i]) / 2);
        }
      }
    });
  }

  void dot(Point centre, Color color) const { disc(centre, std::max(font_size_ / 5, 2), color); }

  void line(Point from, Point to, Color color, int bolder = 0) const {
    const int steps = std::max({std::abs(to.x - from.x), std::abs(to.y - from.y), 1});
    for (std::int64_t step = 0; step <= steps; ++step) {
      disc({from.x + static_cast<int>((to.x - from.x) * step / steps),
            from.y + static_cast<int>((to.y - from.y) * step / steps)},
           std::max(font_size_ / 14, 1) + bolder, color);
    }
  }

  void label(int x, int y, std::string_view text, Color background) const {
    const Rect area = label_area({x, y}, label_width(text));
    fill(area, background);
    for (int pen = area.x + label_margin(); !text.empty() && pen < area.x + area.width;) {
      const Glyph& glyph = glyph_for(pop_code_point(text), font_size_);
      darken(glyph, pen + glyph.left, area.y + font_size_ - glyph.top);
      pen += glyph.advance;
    }
  }

 private:
  int label_margin() const { return font_size_ / 4; }

  std::uint8_t* pixel(int x, int y) const {
    return pixels_of(frame_) + y * frame_.planes[0].stride + std::ptrdiff_t{3} * x;
  }

  void fill(const Rect& area, Color color) const {
    for (int y = std::max(area.y, 0); y < std::min(area.y + area.height, frame_.size.height); ++y) {
      for (int x = std::max(area.x, 0); x < std::min(area.x + area.width, frame_.size.width); ++x) {
        std::ranges::copy(color, pixel(x, y));
      }
    }
  }

  void disc(Point centre, int radius, Color color) const {
    for (int y = -radius; y <= radius; ++y) {
      const auto half = static_cast<int>(std::sqrt(radius * radius + radius - y * y));
      fill({centre.x - half, centre.y + y, 2 * half + 1, 1}, color);
    }
  }

  void darken(const Glyph& glyph, int left, int top) const {
    for (int i = 0; i < std::ssize(glyph.coverage); ++i) {
      const int x = left + i % glyph.width;
      const int y = top + i / glyph.width;
      if (x < 0 || y < 0 || x >= frame_.size.width || y >= frame_.size.height) continue;
      for (std::uint8_t& level : std::span(pixel(x, y), 3)) level = level * (255 - glyph.coverage[i]) / 255;
    }
  }

  const Frame& frame_;
  int font_size_;
};

}  // namespace inferry::media
