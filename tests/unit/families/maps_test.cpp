#include <cmath>
#include <numeric>

#include "core/data/frame.h"
#include "families/maps/class_map.h"
#include "support/seeded.h"
#include "unit/families/planted.h"

namespace inferry::families {
namespace {

/// As an NPU gives it, without a graph: class 2 on the left third of 64x64 cells, and class 0 elsewhere.
Tensor quantized_logits(bool channels_last) {
  Tensor logits = Tensor::allocate({.type = DataType::int8,
                                    .shape = channels_last ? Shape{1, 64, 64, 5} : Shape{1, 5, 64, 64},
                                    .quantization = Quantization{0.1F, -20}});
  for (int cell = 0; cell < 64 * 64; ++cell) {
    for (int channel = 0; channel < 5; ++channel) {
      logits.values<std::int8_t>()[channels_last ? cell * 5 + channel : channel * 64 * 64 + cell] =
          static_cast<std::int8_t>(channel == (cell % 64 < 21 ? 2 : 0) ? 30 : -60);
    }
  }
  return logits;
}

TEST(Maps, QuantizedLogitsAreReadByTheirValuesInEitherLayout) {
  for (const bool channels_last : {false, true}) {
    const Result result = Planted({quantized_logits(channels_last)}).open();
    ASSERT_EQ(result.segments.size(), 2);
    EXPECT_EQ(result.segments[1].class_id, 2);
    EXPECT_THAT(result.segments[1].mask.runs, testing::ElementsAre(0, 21 * 64, 43 * 64));
  }
}

TEST(Maps, NoiseIsNotRead) {
  test::for_each_seed(40, [](test::Random& random) {
    const std::int64_t channels = random.one_in(2) ? random.between(1, 3) : random.between(4, 40);
    const std::int64_t side = 64 >> random.between(0, 3);
    const float gain = std::array{0.001F, 0.01F, 0.255F, 1.0F}[random.between(0, 3)];
    const int least = random.one_in(2) ? 0 : -1000;
    std::vector<float> values(channels * side * side);
    for (float& value : values) value = gain * static_cast<float>(random.between(least, 1000));
    Planted model({test::tensor_of(values, {1, channels, side, side})});
    const Result result = model.open();
    EXPECT_TRUE(result.segments.empty() && !result.map);
  });
}

TEST(Maps, SkippingPlainCellsAndBeatenClassesChangesNoPixel) {
  test::for_each_seed(30, [](test::Random& random) {
    const int channels = random.between(2, 6);
    const int side = 1 << random.between(1, 4);
    const Rect region{random.between(0, 9), random.between(0, 9), random.between(1, 40),
                      random.between(1, 40)};
    const float conf = random.one_in(2) ? 0 : 0.7F;
    std::vector<float> values(static_cast<std::size_t>(channels) * side * side);
    for (float& value : values) value = static_cast<float>(random.between(-100000, 100000)) / 9973;
    const Tensor logits = test::tensor_of(values, {1, channels, side, side});
    const maps::Map map(logits, {.channels = channels});
    const auto transform =
        ImageTransform::stretch({region.width, region.height}, {64, 64}).within({50, 50}, region);

    std::vector<int> found(std::size_t{50} * 50, -1);
    for (const auto& [class_id, mask] : maps::masks_of_scores(map, {Activation::softmax, conf}, transform)) {
      const std::vector<std::uint8_t> inside = mask.pixels();
      for (std::size_t i = 0; i < found.size(); ++i) found[i] = inside[i] != 0 ? class_id : found[i];
    }
    std::vector<int> wanted(found.size(), -1);
    for (int pixel = 0; pixel < region.width * region.height; ++pixel) {
      const int column = pixel % region.width;
      const int row = pixel / region.width;
      const double x = std::clamp((column + 0.5) * side / region.width - 0.5, 0.0, side - 1.0);
      const double y = std::clamp((row + 0.5) * side / region.height - 0.5, 0.0, side - 1.0);
      std::vector<double> odds;
      for (int channel = 0; channel < channels; ++channel) {
        const auto across = [&](double at) {
          const auto value = [&](double place) {
            return map.at(static_cast<int>(place), static_cast<int>(at), channel);
          };
          return std::lerp(value(x), value(std::ceil(x)), x - std::floor(x));
        };
        odds.push_back(std::exp(std::lerp(across(y), across(std::ceil(y)), y - std::floor(y))));
      }
      const auto best = std::ranges::max_element(odds);
      if (*best / std::accumulate(odds.begin(), odds.end(), 0.0) > conf)
        wanted[(region.y + row) * 50 + region.x + column] = static_cast<int>(best - odds.begin());
    }
    EXPECT_EQ(found, wanted);
  });
}

TEST(Maps, CellsThatJoinTheCornersAreNotShifted) {
  std::vector<float> ramp(81);
  for (std::size_t i = 0; i < ramp.size(); ++i) ramp[i] = static_cast<float>(i % 9 * 8);
  Planted model({test::tensor_of(ramp, {1, 9, 9})});
  model.facts.size = {65, 65};
  const std::vector<float> depth = model.open({.task = TaskKind::depth}).map.value().values.to_floats();
  for (int x = 0; x < 65; ++x) EXPECT_NEAR(depth[x], x, 1e-4);
}

TEST(Maps, LumaGetsThePicturesColoursOrStaysGrey) {
  Planted model({test::tensor_of(std::vector<float>(std::size_t{64} * 64, 0.5F), {1, 1, 64, 64})});
  model.facts.picture.value().shape[1] = 1;
  EXPECT_THAT(model.open({.task = TaskKind::image}).map.value().values.to_floats(), testing::Each(0.5F));

  const std::array<std::uint8_t, 3> brown{153, 102, 51};  // Its luma is 0.437.
  Result result{.picture = Frame::wrap(PixelFormat::rgb, brown.data(), 1, 1)};
  model.decoder(model.facts.outputs, ImageTransform::stretch({1, 1}, {64, 64}), result);
  EXPECT_THAT(result.map.value().values.to_floats(),
              testing::Pointwise(testing::FloatNear(1e-4F), {0.663F, 0.463F, 0.263F}));
}

}  // namespace
}  // namespace inferry::families
