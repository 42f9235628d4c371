#include <cmath>

#include "unit/families/planted.h"

namespace inferry::families {
namespace {

Tensor query_boxes() {
  return table_of({{0.5F, 0.5F, 0.5F, 0.25F}, {0.8F, 0.8F, 0.1F, 0.1F}, {0.8F, 0.8F, 0.1F, 0.1F}},
                  "pred_boxes");
}

TEST(Detr, QueriesThatChooseNothingMeanASoftmax) {
  Planted model({table_of({{0, std::log(8.0F), 0}, {0, 0, 5}, {0, 0, 5}}, "logits"), query_boxes()});
  expect_one(model.open(), 1, 0.8F);
  EXPECT_EQ(model.recipe.activation, Activation::softmax);
  EXPECT_EQ(model.recipe.conf, 0.5F);
  EXPECT_EQ(model.recipe.mean, imagenet_range().mean);
}

TEST(Detr, NegativeLogitsMeanASigmoid) {
  Planted model({query_boxes(), table_of({{-4, -4, std::log(9.0F)}, {-4, -5, -4}, {-4, -5, -4}}, "logits")});
  expect_one(model.open(), 2, 0.9F);
  EXPECT_EQ(model.recipe.resize, Resize::stretch);
  EXPECT_EQ(model.recipe.mean, unit_range().mean);
}

TEST(Detr, CentreFractionsBeatAListOfTheSameShape) {
  Planted model({table_of({{0.5F, 0.5F, 0.5F, 0.25F, 0.9F, 5}, {0.8F, 0.8F, 0.1F, 0.1F, 0.01F, 3}})});
  expect_one(model.open(), 5, 0.9F);
  EXPECT_EQ(model.recipe.head, Head::detr);
  EXPECT_THAT(test::error_of([&] { model.open({.head = Head::end2end}); }),
              testing::HasSubstr("--head detr"));
}

TEST(Detr, SamplingInTheBackboneDoesNotMakeOneOfAYolo) {
  Planted model({table_of(idle_cells(3), "y", true)});
  model.facts.traits.ops = {"GridSample"};
  model.open();
  EXPECT_EQ(model.recipe.head, Head::yolov8);
}

TEST(Detr, FourClassesAreToldFromTheBoxesByTheirValues) {
  const Tensor logits =
      table_of({{-4, -4, std::log(9.0F), -4}, {-4, -5, -4, -4}, {-4, -5, -4, -4}}, "pred_boxes");
  Tensor boxes = query_boxes();
  boxes.name = "logits";
  expect_one(Planted({logits, boxes}).open(), 2, 0.9F);
  expect_one(Planted({boxes, logits}).open(), 2, 0.9F);
}

TEST(Detr, SoftmaxedScoresAreNotSoftmaxedAgain) {
  Planted model({table_of({{0.1F, 0.8F, 0.1F}, {0, 0, 1}, {0, 0, 1}}), query_boxes()});
  expect_one(model.open(), 1, 0.8F);
  expect_one(model.open(Recipe(model.recipe)), 1, 0.8F);
}

TEST(Detr, OtherTablesOfFractionsAreNone) {
  const Rows background_first(3, {0.9F, 0.1F});
  const std::vector<std::vector<Tensor>> others{
      {table_of(background_first), query_boxes()},
      {table_of(background_first), table_of(Rows(3, {0.2F, 0.2F, 0.3F, 0.3F}))},
      {table_of(Rows(9, {0.99F, 0.0001F, 0.0001F, 0.0001F, 0.009F, 0.0001F, 0.0001F, 0.0001F}))},
      {table_of(Rows(9, {0.53F, 0.5F, 0.48F, 0.5F, 0.51F, 0.47F, 0.5F, 0.5F}))}};
  for (const std::vector<Tensor>& outputs : others) {
    Planted model(outputs);
    model.open();
    EXPECT_NE(model.recipe.head, Head::detr) << describe(outputs[0]);
  }
}

}  // namespace
}  // namespace inferry::families
