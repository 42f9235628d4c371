#include "support/support.h"

namespace inferry::test {
namespace {

using testing::HasSubstr;

/// A picture whose left half is red and whose right is blue, and a detector that finds both.
class Cascade : public testing::Test {
 protected:
  Cascade() {
    for (std::size_t i = 0; i < pixels.size() / 3; ++i) pixels[3 * i + (i % 32 < 16 ? 0 : 2)] = 255;
  }

  std::vector<std::uint8_t> pixels = std::vector<std::uint8_t>(std::size_t{32} * 32 * 3);
  const Frame picture = Frame::wrap(PixelFormat::rgb, pixels.data(), 32, 32);
  const Model finder = model_from(
      "g (float[1,3,32,32] x) => (float[1,2,6] y) {"
      " y = Constant<value = float[1,2,6] {2, 2, 14, 30, 0.9, 0, 18, 2, 30, 30, 0.4, 1}>() }",
      {.recipe = {.head = Head::end2end, .labels = {"left", "right"}}});
  const Model colours =
      model_from("g (float[1,3,8,8] x) => (float[1,3] y) { y = ReduceMean<axes = [2, 3], keepdims = 0>(x) }",
                 {.recipe = {.task = TaskKind::classify, .labels = {"red", "green", "blue"}}});
};

TEST_F(Cascade, EachFollowerAddsToItsObjectsAndTheFirstModelStaysAsItWas) {
  const Model means = colours.with_recipe({.mean = {{0, 0, 0}}, .std = {{1, 1, 1}}, .task = TaskKind::raw});
  const Model both = finder.then(colours, {.name = "colour"}).then(means, {.name = "means", .on = {"right"}});
  const std::vector<Detection> found = both.predict(picture).detections;
  ASSERT_EQ(found.size(), 2U);
  ASSERT_EQ(found[0].then.size(), 1U);
  ASSERT_EQ(found[1].then.size(), 2U);
  EXPECT_EQ(found[0].then[0].classes.at(0).label, "red");
  EXPECT_EQ(found[1].then[0].classes.at(0).label, "blue");
  EXPECT_EQ(found[1].then[1].model, "means");
  EXPECT_THAT(found[1].then[1].outputs.at(0).to_floats(),
              testing::Pointwise(testing::FloatNear(0.1F), {0, 0, 255}));
  EXPECT_TRUE(finder.predict(picture).detections.at(0).then.empty());
}

TEST_F(Cascade, AChangedRecipeKeepsTheFollowersAndLeavesTheOriginal) {
  const Model cascade = finder.then(colours);
  const std::vector<Detection> found = cascade.with_recipe({.conf = 0.5F}).predict(picture).detections;
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].label, "left");
  EXPECT_EQ(found[0].then.size(), 1U);
  EXPECT_EQ(cascade.predict(picture).detections.size(), 2U);
}

TEST_F(Cascade, ItIsNotSavedAsOneModel) {
  const Model cascade = finder.then(colours);
  EXPECT_THAT(error_of([&] { cascade.save("cascade.ferry"); }), HasSubstr("cascade"));
}

}  // namespace
}  // namespace inferry::test
