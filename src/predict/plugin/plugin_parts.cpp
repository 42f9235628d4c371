// The keypoints and masks that a plugin's task adds to its detections.
#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "kernels/prototypes.h"
#include "predict/plugin/plugin_task.h"

namespace inferry::predict {
namespace {

constexpr std::size_t most_keypoints = 1 << 16;
constexpr std::int64_t most_mask_values = 1 << 28;

/// As `to_picture`, but what lies in the padding stays beyond the picture.
Box unclipped(const Box& box, const ImageTransform& transform) {
  const Rect& target = transform.target;
  const Box& source = transform.source;
  const auto map = [](float value, int offset, int length, float low, float high) {
    return std::lerp(low, high, (value - static_cast<float>(offset)) / static_cast<float>(length));
  };
  const auto x = [&](float value) { return map(value, target.x, target.width, source.x1, source.x2); };
  const auto y = [&](float value) { return map(value, target.y, target.height, source.y1, source.y2); };
  return {x(box.x1), y(box.y1), x(box.x2), y(box.y2)};
}

/// Over 0 inside the object.
std::vector<float> margins_of(const inferry_mask& grid) {
  const std::int64_t count = std::int64_t{grid.width} * grid.height;
  if (grid.values == nullptr || grid.width <= 0 || grid.height <= 0 || count > most_mask_values)
    fail("a mask needs its values, from 1 to {} of them, and their width and height", most_mask_values);
  if (grid.type != INFERRY_FLOAT32 && grid.type != INFERRY_UINT8)
    fail("a mask has the type {}; use INFERRY_FLOAT32 or INFERRY_UINT8", grid.type);
  std::vector<float> margins(count);
  if (grid.type == INFERRY_UINT8) {
    std::ranges::transform(std::span(static_cast<const std::uint8_t*>(grid.values), count), margins.begin(),
                           [](std::uint8_t value) { return value != 0 ? 1.0F : -1.0F; });
    return margins;
  }
  constexpr float certain = 1e30F;  // Infinity cannot be interpolated.
  std::ranges::transform(std::span(static_cast<const float*>(grid.values), count), margins.begin(),
                         [&](float value) { return std::clamp(value - grid.threshold, -certain, certain); });
  if (std::ranges::any_of(margins, [](float margin) { return std::isnan(margin); }))
    fail("a mask has a value or threshold that is not a number");
  return margins;
}

}  // namespace

std::vector<Keypoint> keypoints_from_plugin(std::span<const inferry_keypoint> points,
                                            const PluginPixels& pixels) {
  if (points.empty() || points.size() > most_keypoints)
    fail("it added {} keypoints; a detection may have from 1 to {}", points.size(), most_keypoints);
  std::vector<Keypoint> keypoints;
  for (const auto& [x, y, score] : points) {
    if (!std::isfinite(x) || !std::isfinite(y)) fail("keypoint {} lies at {}, {}", keypoints.size(), x, y);
    if (!(score >= 0 && score <= 1))
      fail("keypoint {} has the score {}; bring it within 0 to 1, as by a sigmoid", keypoints.size(), score);
    const Box place = pixels.transform != nullptr ? pixels.transform->to_picture({x, y, x, y}) : Box{x, y};
    keypoints.push_back({place.x1, place.y1, score});
  }
  return keypoints;
}

Mask mask_from_plugin(const inferry_mask& grid, const Box& box, const PluginPixels& pixels) {
  if (grid.struct_size < offsetof(inferry_mask, threshold) + sizeof(float))
    fail("set struct_size of its mask to sizeof(inferry_mask)");
  if (pixels.picture == Size{}) fail("it added a mask, but the input has no picture");
  if (std::isnan(box.x1 + box.y1 + box.x2 + box.y2))
    fail("a mask's detection has a box that is not a number");
  Box covered{grid.x1, grid.y1, grid.x2, grid.y2};
  if (pixels.transform != nullptr) covered = unclipped(covered, *pixels.transform);
  const Box placed = pixels.transform != nullptr ? pixels.transform->to_picture(box) : box;
  // A grid over an empty box is empty too, and that is no fault.
  const bool has_area = placed.x2 > placed.x1 && placed.y2 > placed.y1;
  const float width = covered.x2 - covered.x1;
  const float height = covered.y2 - covered.y1;
  if (!std::isfinite(width + height) || (has_area && !(width > 0 && height > 0)))
    fail("a mask covers {}, {} to {}, {}; give the corners of its grid", grid.x1, grid.y1, grid.x2, grid.y2);

  std::vector<float> margins = margins_of(grid);
  const Size cells{grid.width, grid.height};
  const ImageTransform over_picture{.picture = pixels.picture,
                                    .source = covered,
                                    .tensor = cells,
                                    .target = {0, 0, cells.width, cells.height}};
  const Box cut{std::max({placed.x1, covered.x1, 0.0F}), std::max({placed.y1, covered.y1, 0.0F}),
                std::min({placed.x2, covered.x2, static_cast<float>(pixels.picture.width)}),
                std::min({placed.y2, covered.y2, static_cast<float>(pixels.picture.height)})};
  return kernels::Prototypes(Tensor::wrap(margins, {1, 1, cells.height, cells.width}), over_picture)
      .mask(std::array{1.0F}, cut.x2 > cut.x1 && cut.y2 > cut.y1 ? cut : Box{});
}

}  // namespace inferry::predict
