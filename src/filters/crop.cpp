// Shows the model only the rectangle around the source's regions.
#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "pipeline/stages/filter.h"

namespace inferry::pipeline {
namespace {

class Crop : public Filter {
 public:
  explicit Crop(const SourceOptions& options) {
    for (const auto& corner : options.roi) enclose(corner);
    for (const auto& region : options.more_rois) {
      for (const auto& corner : region) enclose(corner);
    }
  }

  void cut(Size picture, const Recipe& /*model*/, std::vector<Rect>& regions) const override {
    const int x = static_cast<int>(least_[0] * picture.width);
    const int y = static_cast<int>(least_[1] * picture.height);
    regions = {{x, y, static_cast<int>(std::ceil(most_[0] * picture.width)) - x,
                static_cast<int>(std::ceil(most_[1] * picture.height)) - y}};
  }

 private:
  void enclose(const std::array<double, 2>& corner) {
    for (const std::size_t axis : {0, 1}) {
      least_.at(axis) = std::min(least_.at(axis), corner.at(axis));
      most_.at(axis) = std::max(most_.at(axis), corner.at(axis));
    }
  }

  std::array<double, 2> least_{1, 1};
  std::array<double, 2> most_{0, 0};
};

FilterPtr open_crop(const FilterContext& context) {
  if (!context.options.crop_to_roi) return nullptr;
  if (context.options.roi.empty()) fail_usage("crop_to_roi has no region; add one, as with --roi 0,0,0.5,1");
  return std::make_unique<Crop>(context.options);
}

}  // namespace

FilterFactory crop_filter() { return {open_crop}; }

}  // namespace inferry::pipeline
