#include "unit/families/planted.h"

namespace inferry::families {
namespace {

TEST(End2end, RowsAreCornersInPixelsOrFractions) {
  expect_one(Planted({table_of({{16, 24, 48, 40, 0.9F, 5}, {0, 0, 0, 0, 0, 0}})}).open(), 5, 0.9F);
  expect_one(Planted({table_of({{0.25F, 0.375F, 0.75F, 0.625F, 0.9F, 5}, {0, 0, 0, 0, 0, 0}})}).open(), 5,
             0.9F);
}

TEST(End2end, ACountHidesTheUnusedRows) {
  std::vector outputs{table_of({{1}}, "num_dets"), table_of({{16, 24, 48, 40}, {1, 2, 9, 30}}, "boxes"),
                      table_of({{0.9F}, {0.9F}}, "scores"), table_of({{3}, {3}}, "classes")};
  Planted model(outputs);
  expect_one(model.open(), 3, 0.9F);
  EXPECT_EQ(model.recipe.head, Head::end2end);
}

TEST(End2end, OneBoxInPixelsSettlesTheUnitAndAnEmptyListDoesNot) {
  Planted model({table_of({{0, 0, 0, 0, 0, 0}})});
  EXPECT_TRUE(model.open({.head = Head::end2end}).detections.empty());
  expect_one(model.decode({table_of({{16, 24, 48, 40, 0.9F, 5}})}), 5, 0.9F);
  expect_one(model.decode({table_of({{0, 0, 1, 1, 0.9F, 5}})}), 5, 0.9F, {0, 0, 1, 1});
}

TEST(End2end, AStrayRowDoesNotSettleTheUnit) {
  Planted model({table_of({{0, 0, 900, 900, 0, 0}, {0, 0, 1.6F, 1, 0.9F, 0}})});
  model.open();
  expect_one(model.decode({table_of({{0.25F, 0.375F, 0.75F, 0.625F, 0.9F, 5}})}), 5, 0.9F);
}

TEST(End2end, IdleRowsNearZeroDoNotMakeFractionsOfPixels) {
  const Rows idle(25, {0.02F, 0.004F, 0.001F, 0.03F, 0.002F, 0.003F});
  Rows rows = idle;
  rows[7] = {16, 24, 48, 40, 0.9F, 5};
  expect_one(Planted({table_of(rows)}).open(), 5, 0.9F);

  Planted empty_at_first({table_of(idle)});
  EXPECT_TRUE(empty_at_first.open({.head = Head::end2end}).detections.empty());
  expect_one(empty_at_first.decode({table_of(rows)}), 5, 0.9F);
}

TEST(End2end, BlankRowsTakeSixColumnsOrAGraph) {
  Planted six({table_of(Rows(10, std::vector<float>(6)))});
  EXPECT_TRUE(six.open().detections.empty());
  EXPECT_EQ(six.recipe.head, Head::end2end);
  // Paddle's order.
  EXPECT_THROW(six.decode({table_of({{5, 0.9F, 16, 24, 48, 40}})}), Error);

  Planted apart({table_of(Rows(10, std::vector<float>(4)), "a"),
                 test::tensor_of(std::vector<float>(10), {1, 10}),
                 Tensor::allocate({.name = "c", .type = DataType::int64, .shape = {1, 10}})});
  apart.open();
  EXPECT_THAT(apart.refusal, testing::HasSubstr("--head end2end (but its rows are blank"));
  apart.facts.traits.ops = {"NonMaxSuppression"};
  apart.open();
  EXPECT_EQ(apart.recipe.head, Head::end2end);
}

TEST(End2end, RowsThatContradictItAreNotRead) {
  for (const std::vector<float>& row : Rows{{16, 24, 48, 40, 0.9F, 0.4F},
                                            {16, 24, 48, 40, 0.001F, 0.001F},
                                            {16, 24, 48, 40, 7, 1},
                                            {16, 24, 48, 40, 0.9F, 1, 0.3F, 2}}) {
    Planted model({table_of({row, row})});
    model.open();
    EXPECT_FALSE(model.decoder) << testing::PrintToString(row);
  }
  Planted named({table_of({{16, 24, 48, 40, 0.9F, 0.4F}})});
  EXPECT_THAT(test::error_of([&] { named.open({.head = Head::end2end}); }),
              testing::HasSubstr("it gives 0.4 as a class"));
}

TEST(End2end, ValuesTellScoresFromClassesWhateverTheirNames) {
  const Tensor boxes = table_of({{16, 24, 48, 40}, {0, 0, 0, 0}});
  const Tensor scores = table_of({{0.9F}, {0}}, "labels");
  const Tensor classes = table_of({{1}, {0}}, "scores");
  expect_one(Planted({classes, boxes, scores}).open(), 1, 0.9F);

  const Tensor zeros = table_of({{0}, {0}});
  Planted blank({table_of(Rows(2, std::vector<float>(4))), zeros, zeros});
  blank.open({.head = Head::end2end});
  expect_one(blank.decode({boxes, scores, classes}), 1, 0.9F);
  expect_one(blank.decode({boxes, classes, scores}), 1, 0.9F);
}

TEST(End2end, QuantizedClassesAreWholeWithinHalfAStep) {
  const auto quantized = [](const Rows& rows, float scale) {
    const Tensor real = table_of(rows);
    TensorInfo info{"q", DataType::int8, real.shape};
    info.quantization = Quantization{scale, -128};
    Tensor tensor = Tensor::allocate(info);
    copy_values(real, tensor);
    return tensor;
  };
  Planted model({quantized({{16, 24, 48, 40}, {0, 0, 0, 0}}, 0.25F), quantized({{17}, {0}}, 79.0F / 255),
                 quantized({{0.75F}, {0}}, 1.0F / 256)});
  expect_one(model.open(), 17, 0.75F);
}

TEST(End2end, KeypointsHaveAUnitOfTheirOwn) {
  for (const float unit : {1.0F, 64.0F}) {
    Planted model({table_of({{16, 24, 48, 40, 0.9F, 0, 40 / unit, 32 / unit, 1}})});
    const auto point = model.open({.keypoints = {{1, 3}}}).detections.at(0).keypoints.at(0);
    EXPECT_EQ((std::array{point.x, point.y}), (std::array{40.0F, 32.0F}));
  }
}

TEST(Deepstream, AFewOrderedBoxesAreCentresUnlessThePictureWouldCutThem) {
  Rows scores(84, {0.001F});
  Rows classes(84, {0});
  scores[36] = {0.9F};
  classes[36] = {3};
  const auto read = [&](std::vector<float> box, const Recipe& stated) {
    Rows boxes(84, {4, 4, 8, 8});
    boxes[36] = std::move(box);
    return Planted({table_of(boxes, "a"), table_of(scores, "b"), table_of(classes, "c")}).open(stated);
  };
  expect_one(read({20, 24, 30, 40}, {}), 3, 0.9F, {5, 4, 35, 44});
  expect_one(read({20, 24, 30, 40}, {.head = Head::end2end}), 3, 0.9F, {20, 24, 30, 40});
  expect_one(read({16, 24, 48, 40}, {}), 3, 0.9F);
}

}  // namespace
}  // namespace inferry::families
