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

TEST(Obb, AnglesNeedNotDwarfTheIdleScores) {
  const auto turned = [](std::size_t classes) {
    Rows rows = idle_cells(classes + 1);
    for (std::vector<float>& row : rows) {
      std::fill(row.begin() + 4, row.end(), 0.05F);
      row.back() = 0.15F;
    }
    std::ranges::copy(std::array{32.0F, 32.0F, 16.0F, 32.0F, 0.9F}, rows[36].begin());
    rows[36].back() = 1;
    return table_of(rows, "y", true);
  };
  Planted dota({turned(15)});
  EXPECT_EQ(dota.open().detections.at(0).angle, 1.0F);
  EXPECT_EQ(dota.open({.labels = Labels(16, "thing")}).detections.at(0).class_id, 15);
  Planted other({turned(5)});
  EXPECT_THAT(test::error_of([&] { other.open(); }), testing::HasSubstr("--task detect or --task obb"));
  EXPECT_EQ(other.open({.task = TaskKind::obb}).detections.at(0).angle, 1.0F);
}

TEST(Obb, ABlankListWithItsHeadStatedIsOriented) {
  Planted model({table_of(Rows(10, std::vector<float>(7)))});
  for (const auto task : {std::optional<TaskKind>(), {TaskKind::detect}, {TaskKind::obb}}) {
    model.open({.task = task, .head = Head::end2end});
    expect_one(model.decode({table_of({{32, 32, 16, 32, 0.9F, 3, right_angle}})}), 3, 0.9F);
  }
}

TEST(Obb, CornersWithOneMoreColumnAreLeftToTheirOwnHead) {
  Planted model({table_of({{16, 24, 48, 40, 0.9F, 3, 0}})});
  expect_one(model.open({.head = Head::end2end}), 3, 0.9F);
  expect_one(model.open({.task = TaskKind::detect, .head = Head::end2end}), 3, 0.9F);
}

}  // namespace
}  // namespace inferry::families
