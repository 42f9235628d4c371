#include "inferry/coco.h"

#include <gmock/gmock.h>

#include "inferry/error.h"

namespace inferry {
namespace {

std::vector<std::uint32_t> polygon_runs(const std::vector<std::vector<double>>& polygons) {
  return detail::mask_from_polygons(polygons, {6, 5}).runs;
}

// The runs are those of pycocotools 2.0.11.
TEST(CocoPolygons, AreRasterisedAsByPycocotools) {
  // A triangle.
  EXPECT_THAT(polygon_runs({{0.6, 0.3, 5.4, 1.9, 2.1, 4.8}}),
              testing::ElementsAre(6, 2, 3, 3, 2, 3, 3, 1, 7));
  // Steep edges that leave the picture.
  EXPECT_THAT(polygon_runs({{-1.3, -4.2, 3.7, 9.1, 4.9, -2.6}}), testing::ElementsAre(5, 3, 2, 12, 8));
  // Two that overlap.
  EXPECT_THAT(polygon_runs({{0, 0, 3, 0, 3, 3, 0, 3}, {2, 1.5, 5.5, 1.5, 5.5, 4.5, 2, 4.5}}),
              testing::ElementsAre(0, 3, 2, 3, 2, 5, 2, 3, 2, 3, 2, 3));
  // One that crosses itself.
  EXPECT_THAT(polygon_runs({{0, 0, 6, 5, 6, 0, 0, 5}}),
              testing::ElementsAre(0, 5, 1, 3, 3, 1, 4, 1, 3, 3, 1, 5));
}

TEST(CocoPolygons, TakeNoTimeForWhatLiesFarOutside) {
  EXPECT_THAT(polygon_runs({{-1e300, -1e300, 1e300, -1e300, 1e300, 1e300, -1e300, 1e300}}),
              testing::ElementsAre(0, 30));
}

}  // namespace
}  // namespace inferry
