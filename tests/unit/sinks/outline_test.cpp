#include "sinks/datasets/outline.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/data/mask.h"
#include "inferry/coco.h"
#include "inferry/matching.h"
#include "support/support.h"

namespace inferry::pipeline {
namespace {

template <class IsInside>
Mask mask_where(Size size, IsInside is_inside) {
  MaskBuilder builder(size);
  for (int x = 0; x < size.width; ++x) {
    for (int y = 0; y < size.height; ++y) {
      if (is_inside(x, y)) builder.add(x, y, y + 1);
    }
  }
  return builder.finish();
}

Mask filled_outline(const Mask& mask) {
  std::vector<std::vector<double>> polygons(1);
  for (const auto& corner : outline_of(mask))
    polygons[0].insert(polygons[0].end(), corner.begin(), corner.end());
  return detail::mask_from_polygons(polygons, mask.size);
}

TEST(MaskOutline, OfARectangleIsItsCorners) {
  const Mask whole = mask_where({5, 3}, [](int /*x*/, int /*y*/) { return true; });
  EXPECT_THAT(outline_of(whole), testing::UnorderedElementsAreArray(Outline{{0, 0}, {5, 0}, {5, 3}, {0, 3}}));
  const Mask pixel = mask_where({5, 3}, [](int x, int y) { return x == 2 && y == 1; });
  EXPECT_THAT(outline_of(pixel), testing::UnorderedElementsAreArray(Outline{{2, 1}, {3, 1}, {3, 2}, {2, 2}}));
  EXPECT_THAT(outline_of(mask_where({5, 3}, [](int /*x*/, int /*y*/) { return false; })), testing::IsEmpty());
}

TEST(MaskOutline, KeepsPartsAndHolesWithFewCorners) {
  const Mask rings = mask_where({200, 100}, [](int x, int y) {
    const double radius = std::hypot(x % 100 - 50, y - 50);
    return radius > 20 && radius < 45;
  });
  EXPECT_GT(iou(filled_outline(rings), rings), 0.97);
  EXPECT_LT(outline_of(rings).size(), 250U);  // Their steps have some 600.
}

TEST(MaskOutline, OfNoiseStaysWithinTheMasksBounds) {
  std::mt19937 random(5);
  const Mask noise = mask_where({80, 60}, [&](int x, int y) { return x > 3 && y > 6 && random() % 2 == 0; });
  const Outline outline = outline_of(noise);
  EXPECT_GT(outline.size(), 100U);
  EXPECT_TRUE(std::ranges::all_of(
      outline, [](const auto& at) { return at[0] >= 4 && at[0] <= 80 && at[1] >= 7 && at[1] <= 60; }));
}

}  // namespace
}  // namespace inferry::pipeline
