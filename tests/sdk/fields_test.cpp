// The fields of the tasks beyond boxes and classes, as a program reads them.
#include "support/support.h"

namespace inferry::test {
namespace {

/// A picture of 8x8 whose first six columns are red, and the rest blue.
class Fields : public testing::Test {
 protected:
  Fields() {
    for (std::size_t i = 0; i < pixels.size() / 3; ++i) pixels[3 * i + (i % 8 < 6 ? 0 : 2)] = 255;
  }

  Result predict(const char* graph, TaskKind task) const {
    const Recipe recipe{.mean = {{0, 0, 0}}, .std = {{255, 255, 255}}, .task = task};
    return model_from(graph, {.recipe = recipe}).predict(Frame::wrap(PixelFormat::rgb, pixels.data(), 8, 8));
  }

  std::vector<std::uint8_t> pixels = std::vector<std::uint8_t>(std::size_t{8} * 8 * 3);
};

TEST_F(Fields, AnEmbeddingHasUnitLength) {
  const Result result =
      predict("g (float[1,3,8,8] x) => (float[1,3] y) { y = ReduceMean<axes = [2, 3], keepdims = 0>(x) }",
              TaskKind::embed);
  EXPECT_THAT(result.embedding, testing::Pointwise(testing::FloatNear(1e-3F), {0.9487F, 0.0F, 0.3162F}));
}

TEST_F(Fields, SegmentsComeLargestFirst) {
  const Result result =
      predict("g (float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Relu(x) }", TaskKind::semantic);
  ASSERT_EQ(result.segments.size(), 2U);
  EXPECT_EQ(result.segments[0].mask.area(), 48);
  EXPECT_EQ(result.segments[1].class_id, 2);
}

TEST_F(Fields, AMapHasItsValuesAndTheirRange) {
  const Result result =
      predict("g (float[1,3,8,8] x) => (float[1,1,8,8] y) <float[1,3,1,1] w = {2, 0, 5}> { y = Conv(x, w) }",
              TaskKind::depth);
  const PixelMap& map = result.map.value();
  EXPECT_EQ(map.size(), (Size{8, 8}));
  EXPECT_FLOAT_EQ(map.values.values<float>()[7], 5);
  EXPECT_FLOAT_EQ(map.min, 2);
  EXPECT_FLOAT_EQ(map.max, 5);
}

}  // namespace
}  // namespace inferry::test
