#include <numeric>

#include "support/seeded.h"
#include "unit/families/planted.h"

namespace inferry::families {
namespace {

Rows cells_with(std::vector<float> object) {
  Rows rows = idle_cells(object.size() - 4);
  rows[36] = std::move(object);
  return rows;
}

TEST(Yolo, ChannelsBeforeCellsAreYolov8) {
  Planted model({table_of(cells_with({32, 32, 32, 16, 0, 0, 0.9F}), "y", true)});
  expect_one(model.open(), 2, 0.9F);
  EXPECT_EQ(model.recipe.head, Head::yolov8);
  EXPECT_EQ(model.recipe.iou, 0.7F);
  EXPECT_EQ(model.recipe.resize, Resize::letterbox);
}

TEST(Yolo, OneThatItsGraphOrMetadataIdentifiesTakesNoProbe) {
  const Tensor table = table_of(cells_with({32, 32, 32, 16, 0, 0, 0.9F}), "y", true);
  Planted by_graph({table});
  by_graph.facts.traits.origins["y"] = {"Mul", "Sigmoid"};
  expect_one(by_graph.open(), 2, 0.9F);
  Planted by_metadata({table});
  by_metadata.facts.metadata = {.recipe = {.labels = {"a", "b", "c"}}, .from_ultralytics = true};
  expect_one(by_metadata.open(), 2, 0.9F);

  Rows anchored(252, {8, 8, 4, 4, 0, 0});
  anchored[36] = {32, 32, 32, 16, 1, 0.9F};
  Planted yolov5({table_of(anchored)});
  yolov5.facts.traits.origins["y"] = {"Mul",     "Mul", "Sigmoid", "Mul",    "Mul",
                                      "Sigmoid", "Mul", "Mul",     "Sigmoid"};
  expect_one(yolov5.open(), 0, 0.9F);
  EXPECT_EQ(by_graph.probes + by_metadata.probes + yolov5.probes, 0);
}

TEST(Yolo, TwoHeadsTieUntilAClueTellsThemApart) {
  Planted model({table_of(cells_with({32, 32, 32, 16, 0.9F, 0, 0, 0.5F}))});
  EXPECT_THAT(
      test::error_of([&] { model.open(); }),
      testing::HasSubstr("3 or 4 or 3 classes; choose with --head yolov5 or --head yolov8 or --head yolox"));
  expect_one(model.open({.labels = {"a", "b", "c", "d"}}), 0, 0.9F);
  expect_one(model.open({.head = Head::yolox}), 2, 0.45F);
  EXPECT_EQ(model.recipe.color, ColorOrder::bgr);
  EXPECT_EQ(model.recipe.std, (std::array{1.0F, 1.0F, 1.0F}));

  model.facts.traits.origins["y"] = {"Mul", "Sigmoid"};
  expect_one(model.open(), 0, 0.9F);
}

TEST(Yolo, RawYolov5GridsGetTheStandardAnchors) {
  std::vector<Tensor> grids;
  for (const std::int64_t side : {8, 4, 2})
    grids.push_back(test::tensor_of(std::vector<float>(18 * side * side, -20), {1, 18, side, side}));
  const std::size_t cell = 4 * 8 + 3;
  for (std::size_t channel = 6; channel < 12; ++channel)  // The second anchor, of 16x30.
    grids[0].values<float>()[channel * 64 + cell] = channel < 11 ? 0 : 20;
  Planted model(grids);
  expect_one(model.open({.head = Head::yolov5}), 0, 0.5F, {20, 21, 36, 51});
  EXPECT_THAT(test::error_of([&] {
                model.open({.anchors = {1, 2, 3}});
              }),
              testing::HasSubstr("usually 18 numbers"));
}

TEST(Yolo, KeypointsMakeItPoseUnlessBoxesAloneAreWanted) {
  Planted model({table_of(cells_with({32, 32, 32, 16, 0.9F, 40, 30, 0.75F}), "y", true)});
  const Result posed = model.open({.keypoints = {{1, 3}}});
  EXPECT_EQ(model.recipe.task, TaskKind::pose);
  const auto& point = posed.detections.at(0).keypoints.at(0);
  EXPECT_EQ((std::array{point.x, point.y, point.score}), (std::array{40.0F, 30.0F, 0.75F}));
  EXPECT_TRUE(
      model.open({.task = TaskKind::detect, .keypoints = {{1, 3}}}).detections.at(0).keypoints.empty());
}

/// A person whose keypoints are fractions, and whose visibilities are low.
Rows cells_with_person(float x, float y, float reach, test::Random& random) {
  std::vector<float> person{x, y, 2 * reach, 2 * reach, 0.9F};
  const auto about = [&](float centre) {
    return (centre + reach * static_cast<float>(random.between(-9, 9)) / 10) / 64;
  };
  for (int point = 0; point < 17; ++point)
    person.insert(person.end(), {about(x), about(y), static_cast<float>(random.between(0, 2)) / 100});
  return cells_with(person);
}

TEST(Yolo, SmallFractionsAroundAnObjectAreKeypointsAndNoOtherFamilys) {
  const test::LogCapture quiet;
  test::for_each_seed(60, [](test::Random& random) {
    const auto reach = static_cast<float>(random.between(1, 6));
    Rows rows = cells_with_person(reach + static_cast<float>(random.between(0, 3)), reach, reach, random);
    const bool has_idle_boxes = random.one_in(2);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      for (int i = 0; i < 4; ++i) rows[row][i] *= has_idle_boxes || row == 36 ? 1.0F / 64 : 0;
    }
    Planted model({table_of(rows, "y", true)});
    const auto point = model.open().detections.at(0).keypoints.at(16);
    EXPECT_FLOAT_EQ(point.x, rows[36][53] * 64);
    EXPECT_FLOAT_EQ(point.y, rows[36][54] * 64);
  });
}

TEST(Yolo, FiftyTwoClassesAreReadUnlessAnObjectHasSomeOfAll) {
  std::vector<float> object(56, 0.002F);
  std::ranges::copy(std::array{32.0F, 32.0F, 32.0F, 16.0F, 0.9F}, object.begin());
  const test::LogCapture log;
  expect_one(Planted({table_of(cells_with(object), "y", true)}).open(), 0, 0.9F);
  EXPECT_EQ(log.count("give --task pose"), 1);

  std::fill(object.begin() + 5, object.end(), 0.125F);
  Planted model({table_of(cells_with(object), "y", true)});
  EXPECT_THAT(test::error_of([&] { model.open(); }), testing::HasSubstr("--task detect or --task pose"));
  EXPECT_EQ(model.open({.task = TaskKind::pose}).detections.at(0).keypoints.at(0).x, 8);
  expect_one(model.open({.task = TaskKind::detect}), 0, 0.9F);
}

TEST(Yolo, ATableWithABoxInEachCellSettlesTheCoding) {
  Planted model({table_of(cells_with({32, 32, 32, 16, 0.9F}), "y", true)});
  model.open();
  Rows all_left(84, {8, 8, 4, 4, 0});  // On their own, these would pass for distances within the grid.
  all_left[36] = {16, 12, 8, 16, 0.9F};
  expect_one(model.decode({table_of(all_left, "y", true)}), 0, 0.9F, {12, 4, 20, 20});
}

TEST(Yolo, AnEmptyTableSettlesNothing) {
  for (const float idle : {0.0F, 0.001F, 0.1F}) {
    Planted model({table_of(Rows(84, {idle, idle, idle, idle, 0}), "y", true)});
    EXPECT_TRUE(model.open().detections.empty());
    expect_one(model.decode({table_of(cells_with({32, 32, 32, 16, 0.9F}), "y", true)}), 0, 0.9F);
  }
}

TEST(Yolo, AMapOfThePictureIsNoTable) {
  // The grids over 64x48 have 64 cells.
  Planted model({test::tensor_of(std::vector<float>(48UL * 64), {1, 1, 48, 64})});
  model.facts.size = {64, 48};
  model.open();
  EXPECT_EQ(model.recipe.head, std::nullopt);
}

TEST(Yolo, OutputsWithoutValuesAreNoHead) {
  const auto zeros = [](const Shape& shape) {
    return test::tensor_of(std::vector<float>(std::reduce(shape.begin(), shape.end(), 1L, std::multiplies{})),
                           shape);
  };
  for (const auto& [first, second] :
       {std::pair<Shape, Shape>{{1, 84, 4}, {1, 84, 0}}, {{0, 85, 8, 8}, {0, 85, 4, 4}}}) {
    Planted model({zeros(first), zeros(second)});
    model.open();
    EXPECT_NE(model.refusal, "");
  }
}

TEST(Yolo, OneIdleBoxOverAndOverDoesNotShowCorners) {
  Rows rows(252, {4, 4, 8, 8, 0, 0, 0, 0});
  rows[36] = {20, 24, 30, 40, 0.9F, 0, 0, 1};
  Planted model({table_of(rows)});
  expect_one(model.open(), 2, 0.9F, {5, 4, 35, 44});
}

}  // namespace
}  // namespace inferry::families
