#include "pipeline/stages/filter.h"
#include "support/support.h"

namespace inferry::pipeline {

FilterFactory crop_filter();
FilterFactory tile_filter();

namespace {

std::vector<Rect> regions_shown(const SourceOptions& options, Size picture,
                                TaskKind task = TaskKind::detect) {
  const Recipe detector{.size = Size{640, 640}, .task = TaskKind::detect};
  std::vector<Rect> regions{{0, 0, picture.width, picture.height}};
  for (const FilterFactory& factory : {crop_filter(), tile_filter()}) {
    if (const FilterPtr filter = factory.open({options, {&detector}}))
      filter->cut(picture, {.size = detector.size, .task = task}, regions);
  }
  return regions;
}

TEST(CropFilter, TakesWholePixelsAroundAllRegions) {
  using Rects = std::vector<Rect>;
  const SourceOptions two{.more_rois = {{{0.7, 0.3}, {0.5, 0.1}}, {{0.1, 0.2}, {0.2, 0.2}, {0.2, 0.6}}},
                          .crop_to_roi = true};
  EXPECT_EQ(regions_shown(two, {1000, 90}), (Rects{{100, 9, 600, 45}}));
  EXPECT_EQ(regions_shown(two, {1000, 90}, TaskKind::depth), (Rects{{0, 0, 1000, 90}}));
  EXPECT_EQ(regions_shown({.roi = {{0.99999, 0}, {1, 0.00001}}, .crop_to_roi = true}, {10, 10}),
            (Rects{{9, 0, 1, 1}}));
}

TEST(TileFilter, CoversTheCropWithTilesOfOneSize) {
  EXPECT_EQ(
      regions_shown({.roi = {{0.5, 0}, {1, 1}}, .tile = Size{100, 100}, .crop_to_roi = true}, {400, 60}),
      (std::vector<Rect>{{200, 0, 200, 60}, {200, 0, 100, 60}, {250, 0, 100, 60}, {300, 0, 100, 60}}));
}

TEST(TileFilter, ChoosesTheModelsSizeWhileTheyAreFew) {
  const SourceOptions automatic{.tile = Size{}};
  EXPECT_EQ(regions_shown(automatic, {768, 432}).size(), 1U);
  const std::vector<Rect> ultra = regions_shown(automatic, {3840, 2160});
  EXPECT_EQ(ultra.size(), 33U);
  EXPECT_EQ(ultra.back(), (Rect{3200, 1520, 640, 640}));
  EXPECT_THAT(regions_shown(automatic, {16000, 16000}).size(),
              testing::AllOf(testing::Gt(16U), testing::Le(33U)));
  EXPECT_EQ(regions_shown({.tile = Size{32, 32}}, {16000, 16000}).size(), 258U);
}

}  // namespace

}  // namespace inferry::pipeline
