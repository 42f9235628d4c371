#include "unit/families/grids_planted.h"

namespace inferry::families::planted_grids {
namespace {

constexpr std::size_t ultraface_rows = 3 * 384 + 2 * 96 + 2 * 24 + 3 * 6;

/// One object of the last class, with a score of 0.9.
Rows ssd_scores(std::size_t rows, std::size_t classes, std::size_t object = 7) {
  Rows scores(rows, one_of(classes + 1, 0, 0.98F, 0.02F / static_cast<float>(classes)));
  scores[object] = one_of(classes + 1, classes, 0.9F, 0.1F / static_cast<float>(classes));
  return scores;
}

/// Small boxes, 25 side by side, as fractions; and the object's.
Rows ssd_boxes(std::size_t rows, bool corners = true) {
  Rows boxes;
  for (std::size_t row = 0; row < rows; ++row) {
    const float x = static_cast<float>(row % 25) / 25;
    const float y = static_cast<float>(row - row % 25) / static_cast<float>(rows);
    boxes.push_back(corners ? Row{x, y, x + 0.04F, y + 0.04F} : Row{x, y, 0.04F, 0.04F});
  }
  boxes[7] = corners ? Row{0.25F, 0.125F, 0.75F, 0.5F} : Row{0.5F, 0.3125F, 0.5F, 0.375F};
  return boxes;
}

constexpr Box ssd_object{48, 16, 144, 64};

TEST(Ssd, TheBackgroundIsNoClass) {
  for (const int classes : {1, 3, 20}) {
    for (const bool boxes_first : {false, true}) {
      std::vector outputs{table_of(ssd_scores(1000, classes)), table_of(ssd_boxes(1000))};
      if (boxes_first) std::ranges::reverse(outputs);
      Model model(outputs);
      expect_one(model.open_twice(), classes - 1, 0.9F, ssd_object);
      EXPECT_EQ(model.recipe.head, Head::ssd);
      EXPECT_THAT(model.recipe.labels, testing::IsEmpty());
    }
  }
}

TEST(Ssd, DecodedBoxesMayBePixelsOrCentresAndScoresLogits) {
  Rows pixels = ssd_boxes(1000);
  for (Row& box : pixels) box = {box[0] * 192, box[1] * 128, box[2] * 192, box[3] * 128};
  Rows logits = ssd_scores(1000, 5);
  for (Row& row : logits)
    std::ranges::transform(row, row.begin(), [](float one) { return 3 + std::log(one); });
  expect_one(Model({table_of(logits), table_of(pixels, "y", true)}).open_twice(), 4, 0.9F, ssd_object);
  Model centres({table_of(ssd_scores(ultraface_rows, 1)), table_of(ssd_boxes(ultraface_rows, false))});
  expect_one(centres.open_twice(), 0, 0.9F, ssd_object);
}

TEST(Ssd, UltraFacesPriorsAreKnownByTheirNumber) {
  // The second prior at column 5 and row 3 of the second grid is a square of 48 around (88, 56).
  const std::size_t row = 3 * 384 + 2 * (3 * 12 + 5) + 1;
  Rows offsets(ultraface_rows, Row(4));
  offsets[row] = {-2.5F, -1.25F, 0, 5 * std::log(2.0F)};
  Model model({table_of(ssd_scores(ultraface_rows, 1, row)), table_of(offsets)});
  expect_one(model.open_twice(), 0, 0.9F, {52, 2, 100, 98});
  EXPECT_THAT(model.recipe.labels, testing::ElementsAre("face"));
}

TEST(Ssd, WhatCannotBeReadStopsWithItsCause) {
  Model offsets({table_of(ssd_scores(1917, 90)), table_of(Rows(1917, {0.3F, -0.2F, -1, 0.1F}))});
  EXPECT_THAT(offsets.error(), testing::HasSubstr("offsets from 1917 priors"));
  Rows exchanged = ssd_boxes(1000);
  for (Row& box : exchanged) box = {box[1], box[0], box[3], box[2]};
  EXPECT_THAT(Model({table_of(ssd_scores(1000, 2)), table_of(exchanged)}).error(),
              testing::HasSubstr("y before x"));
}

TEST(Ssd, ABackgroundThatIsLastIsAnothers) {
  Rows scores = ssd_scores(100, 5);
  for (Row& row : scores) std::ranges::reverse(row);
  for (const bool corners : {false, true}) {
    Model model({table_of(scores), table_of(ssd_boxes(100, corners))});
    EXPECT_FALSE(model.is_read_as(Head::ssd));
    EXPECT_THROW(model.open({.head = Head::ssd}), Error);
  }
}

TEST(Ssd, AListOfScoresAndClassesHasNoBackground) {
  Rows list(100, {0.7F, 0});
  list[3] = {0.9F, 17};
  EXPECT_FALSE(Model({table_of(list), table_of(ssd_boxes(100))}).is_read_as(Head::ssd));
}

}  // namespace
}  // namespace inferry::families::planted_grids
