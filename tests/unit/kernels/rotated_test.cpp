#include "kernels/rotated.h"

#include <gtest/gtest.h>

#include <cmath>
#include <ctime>
#include <numbers>
#include <random>

namespace inferry::test {
namespace {

constexpr float eighth_turn = std::numbers::pi_v<float> / 4;

kernels::Candidate turned(float x, float y, float width, float height, float angle) {
  kernels::Candidate candidate{{x - width / 2, y - height / 2, x + width / 2, y + height / 2}};
  kernels::rotate(candidate, angle);
  return candidate;
}

/// By the general clipping of polygons, which NMS does not use.
float rotated_iou(const kernels::Candidate& a, const kernels::Candidate& b) {
  const auto detection = [](const kernels::Candidate& one) {
    const kernels::Corners corners = kernels::corners_of(one);
    return Detection{.box = one.box, .corners = {corners.begin(), corners.end()}};
  };
  return iou(detection(a), detection(b));
}

TEST(RotatedBoxes, OverlapAsGeometryHasIt) {
  // Two squares share a regular octagon.
  EXPECT_NEAR(rotated_iou(turned(5, 5, 2, 2, 0.3F), turned(5, 5, 2, 2, 0.3F + eighth_turn)), std::sqrt(0.5),
              1e-5);
  EXPECT_NEAR(rotated_iou(turned(0, 0, 10, 1, 1), turned(0, 0, 10, 1, 1 + 2 * eighth_turn)), 1.0 / 19, 1e-5);
  EXPECT_NEAR(rotated_iou(turned(9, 9, 4, 2, 1), turned(9, 9, 2, 4, 1 - 2 * eighth_turn)), 1, 1e-5);
  EXPECT_EQ(rotated_iou(turned(0, 0, 50, 1, eighth_turn), turned(2, 0, 50, 1, eighth_turn)), 0);
}

TEST(RotatedBoxes, AreKeptAsByComparingAll) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](float limit) { return static_cast<float>(random() % 10'000) * limit / 10'000; };
    const float field = seed % 2 == 0 ? 30 : 200;
    const float max_iou = std::array{0.0F, 0.1F, 0.3F, 0.5F, 0.7F}[seed % 5];
    std::vector<kernels::Candidate> boxes;
    std::vector<kernels::Candidate> wanted;
    for (int i = 0; i < 250; ++i) {
      const std::array values{below(field), below(field), below(60), below(20), i % 97 == 0 ? NAN : below(3)};
      kernels::Candidate& one = boxes.emplace_back(std::apply(turned, values));
      one.class_id = i % 2;
      one.cell = i;
      const auto hides_it = [&](const kernels::Candidate& better) {
        return better.class_id == one.class_id && rotated_iou(better, one) > max_iou;
      };
      if (std::ranges::none_of(wanted, hides_it)) wanted.push_back(one);
    }
    kernels::suppress(boxes, max_iou, 1000);
    EXPECT_TRUE(std::ranges::equal(boxes, wanted, {}, &kernels::Candidate::cell, &kernels::Candidate::cell))
        << "seed " << seed;
  }
}

TEST(RotatedBoxes, TakeNoTimeForThoseThatOnlyTheirHullsOverlap) {
  const auto ticks_for = [](int count) {
    std::vector<kernels::Candidate> stripes;
    stripes.reserve(count);
    for (int i = 0; i < count; ++i) {
      const auto place = static_cast<float>(i * 7919 % count);
      stripes.push_back(turned(place, -place, 50'000, 1, eighth_turn));
    }
    const std::clock_t start = std::clock();
    kernels::suppress(stripes, 0.3F, count);
    EXPECT_EQ(stripes.size(), count);
    return std::clock() - start;
  };
  EXPECT_LT(ticks_for(16'000), 64 * ticks_for(1000));  // Comparing all would take 256 times as long.
}

}  // namespace
}  // namespace inferry::test
