#include "predict/cascade/crops.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "core/data/mask.h"
#include "predict/cascade/faces.h"
#include "predict/gallery.h"

namespace inferry::predict {
namespace {

using kernels::Warp;
using testing::ElementsAre;
using testing::FieldsAre;

constexpr Size crops_picture{200, 100};

/// 50 wide and 10 high, with its top along (4, 3).
const Detection slanted_box{.box = {54, 20, 100, 58}, .corners = {{60, 20}, {100, 50}, {94, 58}, {54, 28}}};

void expect_crop_corner(const Warp& crop, double x, double y, Warp::Point wanted) {
  EXPECT_LT(std::abs(crop.to_picture(x * crop.size.width, y * crop.size.height) - wanted), 1e-4) << wanted;
}

TEST(OrientedCrop, HasItsMarginAndLeastSizeAlongItsOwnSides) {
  EXPECT_TRUE(is_large_enough(slanted_box, 10));
  EXPECT_FALSE(is_large_enough(slanted_box, 11));
  const Warp crop = upright_crop_of(slanted_box, 0.1F, crops_picture);
  EXPECT_EQ(crop.size, (Size{60, 12}));
  expect_crop_corner(crop, 0, 0, {56.6, 16.2});
  expect_crop_corner(crop, 1, 1, {97.4, 61.8});
  expect_crop_corner(crop.upside_down(), 0, 0, {97.4, 61.8});
}

TEST(OrientedCrop, IsAPlainBoxesWhereItIsLevel) {
  const Detection level{.box = {150, 10, 190, 90}, .corners = {{150, 10}, {190, 10}, {190, 90}, {150, 90}}};
  const Rect region = region_of(level.box, 0.5F, crops_picture);
  const Warp crop = upright_crop_of(level, 0.5F, crops_picture);
  EXPECT_EQ(region, (Rect{130, 0, 70, 100}));
  EXPECT_EQ(crop.size, (Size{70, 100}));
  expect_crop_corner(crop, 0, 0, {130, 0});
}

TEST(OrientedCrop, StaysSmallForAnyCorners) {
  using Corners = std::vector<std::array<float, 2>>;
  for (const Corners& corners :
       {Corners(4, {5, 5}), Corners(4, {-1e30F, 1e30F}), Corners{{5, 5}, {5, 5}, {9, 40}, {9, 40}},
        Corners{{0, 0}, {9, 9}, {20, 20}, {11, 11}},
        Corners{{-3e38F, 0}, {0, -3e38F}, {3e38F, 0}, {0, 3e38F}}}) {
    const Warp crop = upright_crop_of({.corners = corners}, 10, crops_picture);
    EXPECT_THAT(crop.size, FieldsAre(testing::AllOf(testing::Ge(1), testing::Le(224)),
                                     testing::AllOf(testing::Ge(1), testing::Le(224))));
    EXPECT_TRUE(std::isfinite(std::abs(crop.to_crop({1, 1}))));
  }
  EXPECT_FALSE(is_large_enough({.corners = {{NAN, 0}, {9, 0}, {9, 9}, {0, 9}}}, 0));
  EXPECT_FALSE(is_large_enough({.corners = {{0, 0}, {INFINITY, 0}, {9, 9}, {0, 9}}}, 0));
}

TEST(OrientedCrop, IsNoLargerThanItsModelNeeds) {
  const Warp crop = upright_crop_of(slanted_box, 0, crops_picture);
  EXPECT_EQ(reduced_for(crop, {8, 8}).size, (Size{50, 10}));
  const Warp reduced = reduced_for(crop, {4, 2});
  EXPECT_EQ(reduced.size, (Size{20, 4}));
  expect_crop_corner(reduced, 1, 1, {94, 58});
}

TEST(OrientedCrop, GivesBackWhatWasFoundInIt) {
  const Warp quarter_turn{{20, 10}, {50, 30}, {0, 1}, {-1, 0}};
  MaskBuilder builder(quarter_turn.size);
  builder.add(3, 1, 2);
  const Mask dot = builder.finish();
  Result found{.detections = {{.box = {2, 1, 8, 4}, .keypoints = {{3, 2, 0.5F}}, .mask = dot}},
               .segments = {{"dot", 1, dot}, {"nothing", 0, MaskBuilder(quarter_turn.size).finish()}}};
  map_to_picture(quarter_turn, crops_picture, found);

  const Detection& object = found.detections[0];
  EXPECT_THAT(object.box, FieldsAre(46, 32, 49, 38));
  EXPECT_THAT(object.corners, ElementsAre(ElementsAre(49, 32), ElementsAre(49, 38), ElementsAre(46, 38),
                                          ElementsAre(46, 32)));
  EXPECT_FLOAT_EQ(object.angle.value(), std::numbers::pi_v<float> / 2);
  EXPECT_THAT(object.keypoints, ElementsAre(FieldsAre(48, 33, 0.5F)));
  EXPECT_THAT(object.mask->runs, ElementsAre(48 * 100 + 33, 1, 200 * 100 - 4834));
  ASSERT_EQ(found.segments.size(), 1U);
  EXPECT_EQ(found.segments[0].mask.runs, object.mask->runs);
}

bool is_taken_for_face(const std::vector<Keypoint>& points) {
  return aligned_face(points, arcface_size, 0).has_value();
}

TEST(AlignedFace, IsOfFacesFromTheFrontInProfileAndUpsideDown) {
  EXPECT_TRUE(is_taken_for_face({{962, 168}, {1027, 173}, {998, 205}, {961, 230}, {1019, 234}}));
  EXPECT_TRUE(is_taken_for_face({{624, 327}, {651, 335}, {652, 367}, {606, 391}, {628, 398}}));
  EXPECT_TRUE(is_taken_for_face({{50, 50}, {51, 50}, {66, 72}, {50, 92}, {51, 92}}));
  EXPECT_TRUE(is_taken_for_face({{74, 60}, {38, 60}, {56, 40}, {70, 20}, {42, 20}}));
}

TEST(AlignedFace, IsOfNoOtherKeypoints) {
  EXPECT_FALSE(is_taken_for_face({{74, 52}, {38, 52}, {56, 72}, {70, 92}, {42, 92}}));  // Left for right.
  EXPECT_FALSE(is_taken_for_face({{0, 0}, {40, 0}, {40, 40}, {0, 40}, {20, 20}}));      // Corners and centre.
  EXPECT_FALSE(is_taken_for_face({{0, 0}, {90, 0}, {90, 20}, {0, 20}, {45, 10}}));
  EXPECT_FALSE(is_taken_for_face({{0, 0}, {10, 0}, {20, 0}, {30, 0}, {40, 0}}));
  EXPECT_FALSE(is_taken_for_face({{38, 52}, {74, 52}, {56, 72}, {42, 92}}));
  EXPECT_FALSE(is_taken_for_face({{38, 52}, {74, 52}, {56, NAN}, {42, 92}, {70, 92}}));
  EXPECT_FALSE(is_taken_for_face(std::vector<Keypoint>(5, {7, 7})));
}

TEST(GalleryMatch, GivesEachNameOnceByItsLikestPhoto) {
  const Gallery gallery{.options = {.min_similarity = 0.5F},
                        .names = {"a", "without a photo", "b", "c"},
                        .embeddings = {0.6F, 0.8F, 0.8F, 0.6F, 1, 0, -1, 0, 0, 1},
                        .name_of_row = {0, 0, 2, 2, 3}};
  const std::vector<float> embedding{1, 0};
  EXPECT_THAT(gallery.match(embedding, 5), ElementsAre(FieldsAre("b", 2, 1), FieldsAre("a", 0, 0.8F)));
  EXPECT_THAT(gallery.match(embedding, 1), ElementsAre(FieldsAre("b", 2, 1)));
}

}  // namespace
}  // namespace inferry::predict
