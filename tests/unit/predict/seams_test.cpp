#include "predict/seams.h"

#include <random>

#include "core/data/mask.h"
#include "inferry/matching.h"
#include "support/support.h"

namespace inferry::predict {
namespace {

using testing::ElementsAre;

/// The whole, and two tiles that share the columns from 80 to 100.
constexpr std::array<Rect, 3> two_tiles{{{0, 0, 180, 100}, {0, 0, 100, 100}, {80, 0, 100, 100}}};

std::vector<Detection> across_seam(std::vector<std::vector<Detection>> found,
                                   const Recipe& recipe = {.conf = 0.25F}) {
  return merge_across_seams(two_tiles, std::move(found), recipe);
}

Detection seen_at(Box box, float score = 0.5F, int class_id = 0) {
  return {.class_id = class_id, .score = score, .box = box};
}

auto lies_at(float x1, float y1, float x2, float y2) {
  const auto sides = [](const Detection& found) {
    return std::array{found.box.x1, found.box.y1, found.box.x2, found.box.y2};
  };
  return testing::ResultOf(sides, testing::Pointwise(testing::FloatNear(0.01F), {x1, y1, x2, y2}));
}

TEST(Seams, AnObjectKeepsTheBoxOfTheTileThatShowsItWholeAndItsBestScore) {
  const auto merged = across_seam(
      {{seen_at({84, 9, 122, 52}, 0.6F)}, {seen_at({85, 10, 100, 50}, 0.9F)}, {seen_at({85, 10, 120, 50})}});
  ASSERT_THAT(merged, ElementsAre(lies_at(85, 10, 120, 50)));
  EXPECT_EQ(merged[0].score, 0.9F);
}

TEST(Seams, HalvesAreJoinedWithTheirMasksAndKeypoints) {
  const auto half = [](int left, int right, std::vector<Keypoint> keypoints) {
    Detection found = seen_at({static_cast<float>(left), 10, static_cast<float>(right), 50});
    MaskBuilder mask({180, 100});
    for (int x = left; x < right; ++x) mask.add(x, 10, 50);
    found.mask = mask.finish();
    found.keypoints = std::move(keypoints);
    return found;
  };
  const auto merged = across_seam({{},
                                   {half(40, 100, {{45, 20, 0.9F}, {99, 20, 0.1F}})},
                                   {half(80, 150, {{81, 20, 0.2F}, {140, 20, 0.8F}})}});
  ASSERT_THAT(merged, ElementsAre(lies_at(40, 10, 150, 50)));
  EXPECT_EQ(merged[0].mask->runs, half(40, 150, {}).mask->runs);
  EXPECT_EQ(merged[0].keypoints[0].x, 45);
  EXPECT_EQ(merged[0].keypoints[1].x, 140);
}

TEST(Seams, SlantedNeighboursAreEachJoinedAlongTheirOwnDirection) {
  const auto bar = [](float left, float right, float top) {
    const float drop = (right - left) / 2;
    Detection found = seen_at({left - 2, top, right, top + drop + 4});
    found.angle = std::atan(0.5F);
    found.corners = {{left, top}, {right, top + drop}, {right - 2, top + drop + 4}, {left - 2, top + 4}};
    return found;
  };
  const auto merged =
      across_seam({{}, {bar(50, 100, 10), bar(50, 100, 17)}, {bar(82, 140, 33), bar(82, 140, 26)}});
  EXPECT_THAT(merged, testing::UnorderedElementsAre(lies_at(48, 10, 140, 59), lies_at(48, 17, 140, 66)));
}

TEST(Seams, ASmallObjectBeforeALargeOneStaysButAFragmentGoes) {
  const auto merged = across_seam({{seen_at({30, 5, 150, 95}, 0.9F)},
                                   {seen_at({40, 60, 55, 90}, 0.7F), seen_at({70, 10, 100, 30}, 0.95F)},
                                   {}});
  EXPECT_THAT(merged, ElementsAre(lies_at(30, 5, 150, 95), lies_at(40, 60, 55, 90)));
}

TEST(Seams, ClassesStayApartUnlessAgnostic) {
  const std::vector<std::vector<Detection>> found{
      {}, {seen_at({85, 10, 95, 50}, 0.9F, 1)}, {seen_at({85, 10, 95, 50}, 0.5F, 2)}};
  EXPECT_EQ(across_seam(found).size(), 2U);
  EXPECT_THAT(across_seam(found, {.agnostic = true}), ElementsAre(testing::Field(&Detection::class_id, 1)));
}

TEST(Seams, ADoubtfulBoxChangesNoConfidentOne) {
  EXPECT_THAT(
      across_seam(
          {{seen_at({30, 5, 160, 55}, 0.12F)}, {seen_at({40, 10, 100, 50})}, {seen_at({80, 10, 150, 50})}}),
      ElementsAre(lies_at(40, 10, 150, 50)));
}

TEST(Seams, ScatteredObjectsComeBackOnceEachWhereverTheSeamsCutThem) {
  std::vector<Rect> regions{{0, 0, 340, 340}};
  for (int tile = 0; tile < 16; ++tile) regions.push_back({tile % 4 * 80, tile / 4 * 80, 100, 100});
  std::mt19937 random(5);
  const auto some = [&](unsigned below) { return static_cast<float>(random() % below); };
  for (int scene = 0; scene < 20; ++scene) {
    std::vector<std::vector<Detection>> found(regions.size());
    std::vector<testing::Matcher<Detection>> wanted;
    for (const float left : {0.0F, 110.0F, 220.0F}) {
      for (const float top : {0.0F, 110.0F, 220.0F}) {
        const Box box{left + some(45), top + some(45), left + 55 + some(55), top + 55 + some(55)};
        wanted.emplace_back(lies_at(box.x1, box.y1, box.x2, box.y2));
        for (std::size_t i = 1; i < regions.size(); ++i) {
          const auto x = static_cast<float>(regions[i].x);
          const auto y = static_cast<float>(regions[i].y);
          const Box part = detail::intersection(box, {x, y, x + 100, y + 100});
          if (part.x2 > part.x1 && part.y2 > part.y1)
            found[i].push_back(seen_at(part, 0.3F + some(60) / 100));
        }
      }
    }
    EXPECT_THAT(merge_across_seams(regions, found, {}), testing::UnorderedElementsAreArray(wanted)) << scene;
  }
}

}  // namespace
}  // namespace inferry::predict
