#include "core/comparison/agreement.h"

#include <cmath>

#include "support/support.h"

namespace inferry::verification {
namespace {

using test::tensor_of;

Answer seeing(std::vector<Detection> detections) {
  return {{.size = {200, 200}, .detections = std::move(detections)}};
}
Detection object(float score, Box box = {10, 10, 40, 50}, int class_id = 0) {
  return {"", class_id, score, box};
}

std::map<std::string, double> limits_of(const Agreement& agreement) {
  std::map<std::string, double> limits;
  for (const Figure& figure : agreement.figures(0.5)) limits[figure.name] = figure.limit;
  return limits;
}

TEST(Agreement, WeighsObjectsByTheirScores) {
  const Agreement agreement = compare(seeing({object(0.75F), object(0.25F, {100, 100, 120, 120})}),
                                      seeing({object(0.5F, {10, 10, 40, 40})}), 0.25F);
  EXPECT_DOUBLE_EQ(agreement.matched.value(), 0.75);
  EXPECT_DOUBLE_EQ(agreement.box_iou.value(), 0.75);
  EXPECT_DOUBLE_EQ(agreement.score_drift.value(), 0.25);
  EXPECT_DOUBLE_EQ(agreement.difference.value(), 0.75 * 0.5 + 0.25);
  EXPECT_EQ(limits_of(agreement),
            (std::map<std::string, double>{{"agreement", 0.5}, {"box_overlap", 0.5}, {"score_drift", 0.25}}));
  EXPECT_TRUE(agreement.is_within(0.5));
  EXPECT_FALSE(agreement.is_within(0.4));
}

TEST(Agreement, AMatchNeedsTheClassHalfTheBoxAndAQuarterOfTheScore) {
  const auto matched = [](const Detection& found) {
    return compare(seeing({object(1)}), seeing({found}), 0.1F).matched.value();
  };
  EXPECT_EQ(matched(object(0.25F, {10, 10, 40, 30})), 1);
  EXPECT_EQ(matched(object(0.24F)), 0);
  EXPECT_EQ(matched(object(1, {10, 10, 40, 29})), 0);
  EXPECT_EQ(matched(object(1, {10, 10, 40, 50}, 1)), 0);
}

TEST(Agreement, ADuplicateCountsAgainstTheTarget) {
  EXPECT_DOUBLE_EQ(
      compare(seeing({object(0.75F)}), seeing({object(0.75F), object(0.25F)}), 0.1F).matched.value(), 0.75);
}

TEST(Agreement, FaintObjectsCountOnlyTowardsTheDifference) {
  const Agreement agreement = compare(seeing({object(0.1F)}), seeing({}), 0.25F);
  EXPECT_THAT(agreement.figures(0.2), testing::IsEmpty());
  EXPECT_EQ(agreement.difference.value(), 1);
}

TEST(Agreement, ComparesTheMasksAndKeypointsOfMatches) {
  Detection wanted = object(1);
  Detection found = object(1);
  wanted.mask = Mask{{2, 2}, {0, 4}};
  found.mask = Mask{{2, 2}, {1, 3}};
  wanted.keypoints = {{0, 0, 1}, {0, 0, 0.25F}};
  found.keypoints = {{3, 4, 1}, {90, 90, 0.75F}};
  const Agreement agreement = compare(seeing({wanted}), seeing({found}), 0.25F);
  EXPECT_EQ(agreement.mask_iou.value(), 0.75);
  EXPECT_NEAR(agreement.keypoint_drift.value(), 0.1, 1e-6);
  EXPECT_EQ(agreement.visibility_drift.value(), 0.25);
  EXPECT_EQ(limits_of(agreement).at("mask_overlap"), 0.5);
  EXPECT_EQ(limits_of(agreement).at("keypoint_drift"), 0.125);
}

TEST(Agreement, OfAClassifierIsThatOfEachSidesBestClass) {
  const Answer wanted{{.classes = {{"", 1, 0.75F}, {"", 2, 0.125F}}}};
  const Answer found{{.classes = {{"", 1, 0.5F}, {"", 3, 0.25F}}}};
  const Agreement agreement = compare(wanted, found, 0);
  EXPECT_EQ(agreement.matched.value(), 1);
  EXPECT_EQ(agreement.score_drift.value(), 0.25);
  EXPECT_EQ(limits_of(agreement), (std::map<std::string, double>{{"agreement", 0.5}, {"score_drift", 0.75}}));
}

TEST(Agreement, OneErrorOutweighsAnyTolerance) {
  Agreement total = compare(seeing({object(1)}), seeing({object(1)}), 0.25F);
  EXPECT_TRUE(total.is_within(0));
  total += compare(seeing({}), {.error = "lost"}, 0.25F);
  EXPECT_FALSE(total.is_within(0.9));
  EXPECT_EQ(total.difference.value(), 0.5);
}

TEST(Agreement, SameCentresIgnoreSizesAndObjectsAtTheEdge) {
  const Answer wanted =
      seeing({object(0.75F), object(0.25F, {100, 100, 120, 120}), object(1, {0, 60, 9, 90})});
  const Answer found = seeing({object(0.75F, {20, 25, 30, 35}), object(0.25F, {105, 100, 125, 120})});
  EXPECT_EQ(same_centres(wanted, found, 0.25F).value(), 0.75);
}

TEST(RelativeError, IsInfiniteWhereNoNumberWouldDo) {
  const Tensor wanted = tensor_of({3, 4}, {2});
  EXPECT_DOUBLE_EQ(relative_error(wanted, tensor_of({3, 5}, {2})), 0.2);
  EXPECT_EQ(relative_error(wanted, tensor_of({3}, {1})), INFINITY);
  EXPECT_EQ(relative_error(wanted, tensor_of({3, NAN}, {2})), INFINITY);
  EXPECT_EQ(relative_error(tensor_of({3, NAN}, {2}), tensor_of({3, NAN}, {2})), 0);
}

TEST(RelativeError, LetsNoLargeBoxHideLostScores) {
  EXPECT_EQ(relative_error(tensor_of({600, 500, 400, 0.9F, 0.1F, 0}, {1, 2, 3}),
                           tensor_of({600, 500, 400, 0, 0, 0}, {1, 2, 3})),
            1);
}

}  // namespace
}  // namespace inferry::verification
