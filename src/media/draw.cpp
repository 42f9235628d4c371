#include "media/draw.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/frame.h"
#include "core/image_transform.h"
#include "core/text.h"
#include "media/font.h"

namespace inferry::media {
namespace {

using Color = std::array<std::uint8_t, 3>;

/// Steps of the golden angle keep neighbouring classes apart. All are light enough for black text.
Color color_of(int class_id) {
  const double hue = std::fmod(std::abs(class_id * 0.618034) + 0.33, 1.0) * 6;
  const auto channel = [&](double shift) {
    const double place = std::fmod(shift + hue, 6.0);
    return static_cast<std::uint8_t>(255 * (1 - 0.62 * std::clamp(std::min(place, 4 - place), 0.0, 1.0)));
  };
  return {channel(5), channel(3), channel(1)};
}

class Painter {
 public:
  explicit Painter(const Frame& rgb)
      : frame_(rgb), font_size_(std::clamp((rgb.size.width + rgb.size.height) / 80, 12, 96) / 2 * 2) {}

  int label_height() const { return font_size_ * 4 / 3; }

  void outline(const Rect& box, Color color) const {
    const int thickness = std::max(font_size_ / 7, 2);
    fill({box.x, box.y, box.width, thickness}, color);
    fill({box.x, box.y + box.height - thickness, box.width, thickness}, color);
    fill({box.x, box.y, thickness, box.height}, color);
    fill({box.x + box.width - thickness, box.y, thickness, box.height}, color);
  }

  /// Moves inwards if it would leave the picture.
  void label(int x, int y, std::string_view text, Color background) const {
    std::vector<const Glyph*> glyphs;
    const int margin = font_size_ / 4;
    int width = 2 * margin;
    while (!text.empty() && width < frame_.size.width) {
      width += glyphs.emplace_back(&glyph_for(pop_code_point(text), font_size_))->advance;
    }
    x = std::max(std::min(x, frame_.size.width - width), 0);
    y = std::max(y, 0);
    fill({x, y, width, label_height()}, background);
    x += margin;
    for (const Glyph* glyph : glyphs) {
      darken(*glyph, x + glyph->left, y + font_size_ - glyph->top);
      x += glyph->advance;
    }
  }

 private:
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

std::string caption(const Classification& item) {
  return fmt::format("{} {:.2f}", one_line(item.label), item.score);
}

std::string caption(const Detection& item) {
  const std::string track = item.track ? fmt::format(" #{}", *item.track) : "";
  return fmt::format("{}{} {:.2f}", one_line(item.label), track, item.score);
}

}  // namespace

void draw_result(const Result& result, const Frame& rgb) {
  const Painter painter(rgb);
  const Size source = result.picture.upright_size();
  const auto place = [&](const Box& box) {
    const auto scaled = [](float value, int to, int from) {
      return static_cast<int>(std::lround(std::clamp(1.0 * value / from, 0.0, 1.0) * to));
    };
    const int x = scaled(box.x1, rgb.size.width, source.width);
    const int y = scaled(box.y1, rgb.size.height, source.height);
    return Rect{x, y, scaled(box.x2, rgb.size.width, source.width) - x,
                scaled(box.y2, rgb.size.height, source.height) - y};
  };
  for (const Detection& detection : result.detections)
    painter.outline(place(detection.box), color_of(detection.class_id));
  // Labels come last, and the best on top, so that no line crosses them.
  for (auto detection = result.detections.rbegin(); detection != result.detections.rend(); ++detection) {
    const Rect box = place(detection->box);
    painter.label(box.x, box.y - painter.label_height(), caption(*detection), color_of(detection->class_id));
  }
  for (int i = 0; i < std::ssize(result.classes) && i * painter.label_height() < rgb.size.height; ++i) {
    painter.label(0, i * painter.label_height(), caption(result.classes[i]),
                  color_of(result.classes[i].class_id));
  }
}

}  // namespace inferry::media
