#include <numbers>

#include "unit/families/planted.h"

namespace inferry::families {
namespace {

constexpr float right_angle = std::numbers::pi_v<float> / 2;

TEST(Obb, TheGraphTellsOfTheAngleWithoutAProbe) {
  Rows rows = idle_cells(3);
  rows[36] = {32, 32, 16, 32, 0, 0.9F, right_angle};
  Planted model({table_of(rows, "y", true)});
  model.facts.traits.origins["y"] = {"Mul", "Sigmoid", "Mul"};
  model.facts.traits.ops = {"Sin", "Cos"};
  const Result result = model.open();
  expect_one(result, 1, 0.9F);
  EXPECT_EQ(model.recipe.task, TaskKind::obb);
  EXPECT_NEAR(result.detections.at(0).angle.value(), right_angle, 1e-5);
  EXPECT_THAT(result.detections[0].corners.at(0),
              testing::Pointwise(testing::FloatNear(1e-3F), {48.0F, 24.0F}));
  EXPECT_EQ(model.probes, 0);
}

TEST(Obb, RowsThatStartWithTheBatchAreNotItsOwn) {
  Planted model({table_of({{0, 0.2F, 0.2F, 0.6F, 0.7F, 3, 0.9F}})});
  EXPECT_THAT(test::error_of([&] { model.open({.task = TaskKind::obb}); }),
              testing::HasSubstr("are not those of"));
}

}  // namespace
}  // namespace inferry::families
