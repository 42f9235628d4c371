#include "media/drawing/palette.h"

#include <algorithm>
#include <vector>

namespace inferry::media {
namespace {

using Palette = std::array<Color, 100>;

/// Squared, and weighted roughly as the eye does.
int color_distance(Color a, Color b) {
  const auto apart = [&](std::size_t i) { return (a[i] - b[i]) * (a[i] - b[i]); };
  return 2 * apart(0) + 4 * apart(1) + 3 * apart(2);
}

/// Without greys, which are lost in most pictures.
std::vector<Color> light_colors() {
  std::vector<Color> colors;
  for (int code = 0; code < 16 * 16 * 16; ++code) {
    const auto level = [&](int place) { return static_cast<std::uint8_t>(code / place % 16 * 17); };
    const Color color{level(256), level(16), level(1)};
    const auto [least, most] = std::ranges::minmax(color);
    if (3 * color[0] + 6 * color[1] + color[2] >= 1250 && most - least >= 68) colors.push_back(color);
  }
  return colors;
}

/// Eight with names of their own, which COCO's people and traffic get. Then Glasbey's method: each next
/// colour is the one that is furthest from all before it.
Palette make_palette() {
  constexpr std::size_t named = 8;
  Palette palette{Color{100, 255, 96}, {255, 225, 40}, {70, 165, 255}, {255, 145, 30},
                  {215, 190, 255},     {255, 95, 215}, {60, 255, 245}, {255, 80, 75}};
  const std::vector<Color> candidates = light_colors();
  std::vector<int> nearest(candidates.size(), 1 << 30);
  for (std::size_t i = 0; i < palette.size(); ++i) {
    if (i >= named) palette[i] = candidates[std::ranges::max_element(nearest) - nearest.begin()];
    for (std::size_t j = 0; j < candidates.size(); ++j)
      nearest[j] = std::min(nearest[j], color_distance(candidates[j], palette[i]));
  }
  return palette;
}

}  // namespace

Color color_of(int class_id) {
  static const Palette palette = make_palette();
  return palette[static_cast<unsigned>(class_id) % palette.size()];
}

}  // namespace inferry::media
