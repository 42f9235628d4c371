// Keeps the boxes whose centre lies in any of the source's polygons.
#include <algorithm>

#include "analytics/geometry/polygon.h"
#include "pipeline/stages/analytic.h"

namespace inferry::pipeline {
namespace {

class Region : public Analytic {
 public:
  explicit Region(std::vector<Polygon> polygons) : polygons_(std::move(polygons)) {}

  bool keeps(std::size_t /*detector*/, const Detection& found, Size picture) const override {
    const double x = (found.box.x1 + found.box.x2) / 2.0 / std::max(picture.width, 1);
    const double y = (found.box.y1 + found.box.y2) / 2.0 / std::max(picture.height, 1);
    return std::ranges::any_of(polygons_, [&](const Polygon& polygon) { return encloses(polygon, x, y); });
  }

  void apply(Observation& seen, Events& /*events*/) override {
    const auto is_outside = [&](const Detection& found) {
      return !keeps(seen.detector, found, seen.result.size);
    };
    std::erase_if(seen.result.detections, is_outside);
    std::erase_if(seen.doubtful, is_outside);
  }

 private:
  std::vector<Polygon> polygons_;
};

AnalyticPtr open_region(const AnalyticContext& context) {
  std::vector<Polygon> polygons;
  if (!context.options.roi.empty()) polygons.push_back(polygon_of(context.options.roi, "roi"));
  for (const Polygon& corners : context.options.more_rois) {
    if (!corners.empty()) polygons.push_back(polygon_of(corners, "roi"));
  }
  return polygons.empty() ? nullptr : std::make_unique<Region>(std::move(polygons));
}

}  // namespace

AnalyticFactory region_analytic() { return {AnalyticFactory::Phase::select, open_region}; }

}  // namespace inferry::pipeline
