#include "core/data/mask.h"

#include <cmath>
#include <random>

#include "inferry/matching.h"
#include "kernels/prototypes.h"
#include "support/support.h"

namespace inferry::test {
namespace {

Mask random_mask(Size size, std::mt19937& random) {
  MaskBuilder builder(size);
  for (int x = 0; x < size.width; ++x) {
    for (int y = 0; y < size.height;) {
      const int bottom = std::min(y + 1 + static_cast<int>(random() % 90), size.height);
      if (random() % 2 == 0) builder.add(x, y, bottom);
      y = bottom;
    }
  }
  return builder.finish();
}

TEST(Mask, RunsGoDownTheColumnsAndJoinAcrossThem) {
  MaskBuilder builder({3, 2});
  builder.add(0, 1, 2);
  builder.add(1, 0, 1);
  const Mask mask = builder.finish();
  EXPECT_THAT(mask.runs, testing::ElementsAre(1, 2, 3));
  EXPECT_THAT(mask.pixels(), testing::ElementsAre(0, 1, 0, 1, 0, 0));
  EXPECT_THAT(MaskBuilder({3, 2}).finish().runs, testing::ElementsAre(6));
}

TEST(Mask, ItsTextAndIouAgreeWithItsPixels) {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    const Size size{1 + round, 60};
    const Mask a = random_mask(size, random);
    const Mask b = random_mask(size, random);
    EXPECT_EQ(Mask::from_counts(a.counts(), size).value_or(Mask{}).runs, a.runs);
    EXPECT_FALSE(Mask::from_counts(a.counts(), {size.width, 61}));
    const auto ours = a.pixels();
    const auto theirs = b.pixels();
    float shared = 0;
    float covered = 0;
    for (std::size_t i = 0; i < ours.size(); ++i) {
      shared += static_cast<float>(ours[i] & theirs[i]);
      covered += static_cast<float>(ours[i] | theirs[i]);
    }
    EXPECT_FLOAT_EQ(iou(a, b), covered == 0 ? 1 : shared / covered);
  }
}

TEST(Prototypes, AMaskIsThePlainBilinearSumOfEachPixelInItsBox) {
  std::mt19937 random(1);
  const Tensor maps = Tensor::allocate({.shape = {1, 2, 16, 16}});
  const std::span values = maps.values<float>();
  for (float& value : values) value = std::normal_distribution<float>()(random);
  const std::array weights{0.7F, -1.2F};
  const auto cell = [&](int x, int y) {
    const int index = std::clamp(y, 0, 15) * 16 + std::clamp(x, 0, 15);
    return weights[0] * values[index] + weights[1] * values[256 + index];
  };
  // Larger and smaller than the grid, each as the right half of a picture.
  for (const int side : {200, 10}) {
    const auto length = static_cast<float>(side);
    const ImageTransform transform =
        ImageTransform::stretch({side, side}, {64, 64}).within({2 * side, side}, {side, 0, side, side});
    const Box box{1.1F * length + 0.5F, 0, 2 * length, 0.8F * length};
    const auto pixels = kernels::Prototypes(maps, transform).mask(weights, box).pixels();
    for (int i = 0; i < std::ssize(pixels); ++i) {
      const int row = i / (2 * side);
      const auto x = static_cast<float>(i % (2 * side));
      const auto y = static_cast<float>(row);
      const float u = (x - length + 0.5F) * 16 / length - 0.5F;
      const float v = (y + 0.5F) * 16 / length - 0.5F;
      const auto left = static_cast<int>(std::floor(u));
      const auto top = static_cast<int>(std::floor(v));
      const auto across = [&](int at) {
        return std::lerp(cell(left, at), cell(left + 1, at), u - std::floor(u));
      };
      const float sum = std::lerp(across(top), across(top + 1), v - std::floor(v));
      if (std::abs(sum) < 1e-4F) continue;
      ASSERT_EQ(pixels[i] == 1, sum > 0 && x >= box.x1 && y < box.y2) << x << "," << y;
    }
  }
}

TEST(Prototypes, AMaskReadsOnlyTheCellsUnderItsBox) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 200; ++trial) {
    const int side = std::uniform_int_distribution(3, 300)(random);
    const ImageTransform transform = ImageTransform::stretch({side, side}, {64, 64});
    const auto place = [&] {
      return std::uniform_real_distribution<float>(0, static_cast<float>(side))(random);
    };
    const auto [x1, x2] = std::minmax({place(), place()});
    const auto [y1, y2] = std::minmax({place(), place()});
    const Box box{x1, y1, x2, y2};
    const Rect under = kernels::cells_under(box, transform, {16, 16});
    const Tensor maps = Tensor::allocate({.shape = {1, 1, 16, 16}});
    std::ranges::fill(maps.values<float>(), -1e9F);
    for (int y = under.y; y < under.y + under.height; ++y)
      std::ranges::fill(maps.values<float>().subspan(y * 16 + under.x, under.width), 1.0F);
    const float area = (std::ceil(x2) - std::ceil(x1)) * (std::ceil(y2) - std::ceil(y1));
    EXPECT_EQ(kernels::Prototypes(maps, transform).mask(std::array{1.0F}, box).area(), std::lround(area));
    EXPECT_LE(static_cast<float>(under.width), (x2 - x1) * 16 / static_cast<float>(side) + 3);
  }
}

}  // namespace
}  // namespace inferry::test
