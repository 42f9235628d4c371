#include <cmath>
#include <numeric>
#include <random>

#include "analytics/tracking/assignment.h"
#include "analytics/tracking/box_index.h"
#include "analytics/tracking/tracker.h"
#include "inferry/matching.h"
#include "support/support.h"

namespace inferry::pipeline {
namespace {

using testing::ElementsAre;

TEST(Assignment, GainsAsMuchAsTheBestPermutation) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    const std::size_t rows = random() % 6;
    const std::size_t columns = random() % 6;
    std::vector<float> gains(rows * columns);
    for (float& gain : gains) gain = static_cast<float>(random() % 12) - 4;

    std::vector<std::size_t> order(std::max(rows, columns));
    std::iota(order.begin(), order.end(), 0);
    float best = 0;
    do {
      float sum = 0;
      for (std::size_t row = 0; row < rows; ++row)
        sum += order[row] < columns ? std::max(gains[row * columns + order[row]], 0.0F) : 0;
      best = std::max(best, sum);
    } while (std::next_permutation(order.begin(), order.end()));

    std::vector<std::vector<Offer>> offers(rows);
    for (std::size_t i = 0; i < gains.size(); ++i) offers[i / columns].push_back({i % columns, gains[i]});
    float found = 0;
    for (const auto& [row, column] : best_pairs(offers, columns)) found += gains[row * columns + column];
    ASSERT_EQ(found, best);
  }
}

TEST(BoxIndex, FindsWhatLookingAtEachWould) {
  std::mt19937 random(2);
  const auto some_box = [&] {
    const auto up_to = [&](unsigned limit) { return static_cast<float>(random() % limit); };
    const float x = up_to(200);
    const float y = up_to(100);
    return Box{x, y, x + 1 + up_to(40), y + 1 + up_to(40)};
  };
  for (std::size_t count = 0; count < 300; ++count) {
    const Box wanted = some_box();
    std::vector<BoxIndex::Entry> entries{{{std::nanf(""), 0, 300, 300}, count}};
    std::vector<std::size_t> expected;
    for (std::size_t i = 0; i < count; ++i) {
      entries.push_back({some_box(), i});
      if (iou(entries.back().box, wanted) > 0) expected.push_back(i);
    }
    std::vector<std::size_t> found = BoxIndex(entries).meeting(wanted);
    std::ranges::sort(found);
    ASSERT_EQ(found, expected);
  }
}

Detection at(double x, int class_id = 0) {
  return {.class_id = class_id,
          .score = 0.5F,
          .box = {static_cast<float>(x), 0, static_cast<float>(x) + 40, 100}};
}

struct Scene {
  /// The tracks of the confident detections, and then of the doubtful ones; 0 for none.
  std::vector<std::int64_t> see(double time, std::vector<Detection> confident,
                                std::vector<Detection> doubtful = {}) {
    tracker.update(confident, doubtful, time);
    std::vector<std::int64_t> tracks;
    for (const auto* group : {&confident, &doubtful}) {
      for (const Detection& detection : *group) tracks.push_back(detection.track.value_or(0));
    }
    return tracks;
  }

  std::int64_t last_id = 0;
  Tracker tracker{3, last_id};
};

TEST(Tracker, TwoWhoCrossWhileFramesAreDroppedKeepTheirIds) {
  Scene scene;
  for (const double time : {0.0, 0.04, 0.08, 0.12, 0.2, 0.24, 0.4, 0.44, 0.5, 1.5, 1.54, 2.5})
    EXPECT_THAT(scene.see(time, {at(100 * time), at(200 - 100 * time)}), ElementsAre(1, 2)) << time;
}

TEST(Tracker, KeepsEveryIdInACrowdAndInAHeap) {
  for (const auto& [count, spacing] : {std::pair{80'000, 15.0}, std::pair{300, 0.0}}) {
    Scene scene;
    std::vector<Detection> crowd;
    for (int i = 0; i < count; ++i) crowd.push_back(at(i * spacing));
    const std::vector<std::int64_t> first = scene.see(0, crowd);
    EXPECT_THAT(scene.see(0.04, crowd), testing::WhenSorted(first));
  }
}

TEST(Tracker, FollowsAWalkerAtTwoPicturesASecond) {
  Scene scene;
  for (int step = 0; step < 10; ++step) EXPECT_THAT(scene.see(step / 2.0, {at(40 * step)}), ElementsAre(1));
}

TEST(Tracker, TakesUpARunnerWhoseBoxesNeverOverlap) {
  Scene scene;
  for (int step = 0; step < 10; ++step) EXPECT_THAT(scene.see(step / 5.0, {at(50 * step)}), ElementsAre(1));
}

TEST(Tracker, DoubtfulDetectionsContinueTracksAndStartNone) {
  Scene scene;
  for (const double time : {0.0, 0.05}) scene.see(time, {at(0)});
  EXPECT_THAT(scene.see(0.1, {}, {at(2), at(300)}), ElementsAre(1, 0));
}

TEST(Tracker, RemembersALostTrackForItsTime) {
  Scene scene;
  for (const double time : {0.0, 0.1}) scene.see(time, {at(0)});
  scene.see(0.2, {});
  EXPECT_THAT(scene.see(3, {at(0)}), ElementsAre(1));
  EXPECT_THAT(scene.see(60, {at(0)}), ElementsAre(1));  // Nobody looked in between.
  scene.see(61, {});
  EXPECT_THAT(scene.see(64, {at(0)}), ElementsAre(2));
}

TEST(Tracker, WhatWasSeenOnceIsRememberedOnlyBriefly) {
  Scene scene;
  scene.see(0, {at(0), at(300)});
  scene.see(0.1, {});
  EXPECT_THAT(scene.see(0.2, {at(0)}), ElementsAre(1));
  scene.see(0.7, {at(0)});
  EXPECT_THAT(scene.see(0.8, {at(0), at(300)}), ElementsAre(1, 3));
}

TEST(Tracker, AnotherClassContinuesATrackOnlyInTheSamePlace) {
  Scene scene;
  scene.see(0, {at(0)});
  EXPECT_THAT(scene.see(0.04, {at(1, 7)}), ElementsAre(1));
  EXPECT_THAT(scene.see(0.08, {at(15, 3)}), ElementsAre(2));
}

TEST(Tracker, NearlyTheSameBoxInAnotherClassIsTheSameObject) {
  Scene scene;
  EXPECT_THAT(scene.see(0, {at(0, 2), at(100, 2), at(1, 7)}), ElementsAre(1, 2, 1));
  EXPECT_THAT(scene.see(0.04, {at(0, 2), at(5, 7)}), ElementsAre(1, 1));  // They have drifted apart.
  EXPECT_THAT(scene.see(0.08, {at(0, 2), at(20, 7)}), ElementsAre(1, 3));
}

TEST(Tracker, ARiderAndTheirBicycleAreTwoAsAreTwoOfOneClass) {
  Scene scene;
  for (const double time : {0.0, 0.04, 0.08})
    EXPECT_THAT(scene.see(time, {at(0, 0), at(5, 1), at(100), at(101)}), ElementsAre(1, 2, 3, 4));
}

TEST(Tracker, OneWrongClassDoesNotBreakAFastTrack) {
  Scene scene;
  for (const double time : {0.0, 0.04, 0.08}) scene.see(time, {at(0, 2)});
  EXPECT_THAT(scene.see(0.12, {at(0, 0)}), ElementsAre(1));
  EXPECT_THAT(scene.see(0.16, {at(15, 2)}), ElementsAre(1));
}

}  // namespace
}  // namespace inferry::pipeline
