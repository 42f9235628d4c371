// Shows a detector only the rectangle around the source's regions.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/data/places.h"
#include "core/error.h"
#include "pipeline/stages/filter.h"

namespace inferry::pipeline {
namespace {

class Crop : public Filter {
 public:
  explicit Crop(std::vector<std::array<double, 2>> corners) : corners_(std::move(corners)) {}

  void cut(Size picture, const Recipe& model, std::vector<Rect>& regions) const override {
    if (!may_give_boxes(model) || picture.width < 1 || picture.height < 1) return;
    // Whole pixels, at least one. The slack is for fractions such as 0.7, which are not exact.
    const auto span = [](float low, float high, int length) {
      constexpr float slack = 0.01F;
      const int start = std::clamp(static_cast<int>(low + slack), 0, length - 1);
      return std::pair{start,
                       std::clamp(static_cast<int>(std::ceil(high - slack)), start + 1, length) - start};
    };
    const Box hull = hull_around(corners_, picture);
    const auto [x, width] = span(hull.x1, hull.x2, picture.width);
    const auto [y, height] = span(hull.y1, hull.y2, picture.height);
    regions = {{x, y, width, height}};
  }

 private:
  std::vector<std::array<double, 2>> corners_;  // The analytic of regions has checked them.
};

FilterPtr open_crop(const FilterContext& context) {
  if (!context.options.crop_to_roi) return nullptr;
  std::vector<std::array<double, 2>> corners = context.options.roi;
  for (const auto& region : context.options.more_rois)
    corners.insert(corners.end(), region.begin(), region.end());
  if (corners.empty()) fail_usage("crop_to_roi has no region; add one, as with --roi 0,0,0.5,1");
  return std::make_unique<Crop>(std::move(corners));
}

}  // namespace

FilterFactory crop_filter() { return {open_crop}; }

}  // namespace inferry::pipeline
