#include "inferry/matching.h"

#include "support/support.h"

namespace inferry::test {
namespace {

using testing::ElementsAre;

Detection spanning(float left, float right) { return {.box = {left, 0, right, 1}}; }
float box_iou(const Detection& a, const Detection& b) { return iou(a.box, b.box); }

TEST(Iou, IsTheSharedAreaOverTheCoveredArea) {
  EXPECT_FLOAT_EQ(iou(Box{0, 0, 4, 4}, Box{2, 2, 6, 6}), 4.0F / 28);
  EXPECT_EQ(iou(Box{0, 0, 4, 4}, Box{0, 0, 4, 4}), 1);
  EXPECT_EQ(iou(Box{0, 0, 4, 4}, Box{4, 0, 8, 4}), 0);
  EXPECT_EQ(iou(Box{0, 0, 4, 4}, Box{5, 5, 9, 9}), 0);  // Two negative sides make no area.
  EXPECT_EQ(iou(Box{1, 1, 1, 1}, Box{1, 1, 1, 1}), 0);
}

TEST(Iou, WithACrowdIsTheShareWithinIt) { EXPECT_EQ(iou(Box{0, 0, 4, 4}, Box{1, 0, 100, 100}, true), 0.75F); }

TEST(Iou, InDoublesReachesCocosThresholds) {
  EXPECT_EQ(iou<double>(Box{0, 0, 13, 1}, Box{0, 0, 20, 1}), 0.65);
}

TEST(Iou, OfOrientedBoxesIsThatOfTheirOutlines) {
  const Detection square{.box = {0, 0, 4, 4}, .corners = {{0, 0}, {4, 0}, {4, 4}, {0, 4}}};
  const Detection diamond{.box = {0, 0, 4, 4}, .corners = {{2, 0}, {4, 2}, {2, 4}, {0, 2}}};
  const Detection beside{.box = {2, 0, 6, 4}, .corners = {{2, 2}, {4, 4}, {6, 2}, {4, 0}}};  // Anticlockwise.
  const Detection corner{.box = {3, 3, 7, 7}, .corners = {{5, 3}, {7, 5}, {5, 7}, {3, 5}}};
  EXPECT_EQ(iou(diamond, diamond), 1);
  EXPECT_FLOAT_EQ(iou(square, diamond), 0.5F);
  EXPECT_FLOAT_EQ(iou(diamond, beside), 2.0F / 14);
  EXPECT_FLOAT_EQ(iou(beside, square), 4.0F / 20);
  EXPECT_EQ(iou(diamond, corner), 0);
  EXPECT_EQ(iou(diamond, Detection{.box = {0, 0, 4, 4}}), 1);
}

TEST(KeypointDrift, LeavesOutHiddenJoints) {
  const Detection wanted{.box = {0, 0, 30, 40}, .keypoints = {{0, 0, 1}, {9, 9, 0.5F}, {0, 0, 0.4F}}};
  const Detection found{.keypoints = {{6, 8, 0}, {9, 9, 1}, {500, 500, 1}}};
  EXPECT_FLOAT_EQ(keypoint_drift(wanted, found), 0.1F);
  EXPECT_EQ(keypoint_drift({}, found), 0);
}

TEST(MatchDetections, GivesAContestedObjectToTheLikest) {
  const std::vector wanted{spanning(0, 8), spanning(0, 10), spanning(50, 60)};
  const std::vector found{spanning(0, 10), spanning(0, 4)};
  EXPECT_THAT(match_detections(wanted, found, Matching::one_to_one, box_iou),
              ElementsAre(&found[1], &found[0], nullptr));
  EXPECT_THAT(match_detections(wanted, found, Matching::many_to_one, box_iou),
              ElementsAre(&found[0], &found[0], nullptr));
}

TEST(MatchDetections, BreaksTiesByOrder) {
  const std::vector wanted(3, spanning(0, 1));
  const std::vector found(2, spanning(0, 1));
  EXPECT_THAT(match_detections(wanted, found, Matching::one_to_one, box_iou),
              ElementsAre(&found[0], &found[1], nullptr));
  EXPECT_THAT(match_detections(found, {}, Matching::one_to_one, box_iou), ElementsAre(nullptr, nullptr));
}

}  // namespace
}  // namespace inferry::test
