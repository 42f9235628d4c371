#include "unit/families/grids_planted.h"

namespace inferry::families::planted_grids {
namespace {

Row likeliest_of(std::size_t classes, float probability) {
  return one_of(classes, classes - 1, probability, (1 - probability) / static_cast<float>(classes - 1));
}

Rows fastestdet_grid(std::size_t classes) {
  Rows rows = idle_grid(16, joined({{0.01F, 0, 0, -3, -3}, likeliest_of(classes, 0.3F)}));
  rows[3 * 12 + 5] =
      joined({{0.9F, std::atanh(0.5F), std::atanh(-0.25F), 0, logit(0.25F)}, likeliest_of(classes, 0.7F)});
  return rows;
}

TEST(Fastestdet, WeighsObjectnessAndClassInAnyLayout) {
  for (const Form form : {Form::nchw, Form::nhwc, Form::unbatched}) {
    for (const int classes : {3, 80}) {
      Model model({shaped(fastestdet_grid(classes), form, 16)});
      expect_one(model.open_twice(), classes - 1, std::pow(0.9F, 0.6F) * std::pow(0.7F, 0.4F),
                 {40, 28, 136, 60});
      EXPECT_EQ(model.recipe.head, Head::fastestdet);
    }
  }
}

TEST(Fastestdet, QuantizationMayRoundMostClassesToZero) {
  Model model({as_int8(shaped(fastestdet_grid(200), Form::nchw, 16))});
  const Result result = model.open_twice();
  ASSERT_EQ(result.detections.size(), 1);
  EXPECT_EQ(result.detections[0].class_id, 199);
  EXPECT_NEAR(result.detections[0].box.x1, 40, 0.5);
}

TEST(Fastestdet, SemanticClassesAndFeaturesAreNotOne) {
  for (const Row& cell : {likeliest_of(21, 0.99F), Row{0, 2, 0.5F, 3, 0, 0.2F, 4, 1}}) {
    Model model({shaped(idle_grid(16, cell), Form::nchw, 16)});
    EXPECT_FALSE(model.is_read_as(Head::fastestdet));
    EXPECT_THROW(model.open({.task = TaskKind::detect}), Error);
  }
}

/// Boxes, objectnesses and classes. The last anchor has the object, at column 2 and row 1 of the second grid.
std::array<Rows, 3> fastestv2_grid(int stride, std::size_t anchors) {
  std::array parts{idle_grid(stride, Row(4 * anchors, 0.5F)), idle_grid(stride, Row(anchors, 0.01F)),
                   idle_grid(stride, likeliest_of(80, 0.1F))};
  if (stride == 32) {
    std::ranges::copy(Row{0.75F, 0.5F, 0.25F, 0.25F}, parts[0][8].end() - 4);
    parts[1][8].back() = 0.9F;
    parts[2][8] = likeliest_of(80, 0.8F);
  }
  return parts;
}

Rows fastestv2_rows(int stride, std::size_t anchors = 3) {
  auto [rows, objectness, classes] = fastestv2_grid(stride, anchors);
  for (std::size_t row = 0; row < rows.size(); ++row)
    rows[row] = joined({rows[row], objectness[row], classes[row]});
  return rows;
}

std::vector<Tensor> fastestv2_maps(Form form, std::size_t anchors = 3) {
  return {shaped(fastestv2_rows(32, anchors), form, 32), shaped(fastestv2_rows(16, anchors), form, 16)};
}

/// A quarter of the last standard anchor, 279.92 by 258.87, around (96, 48).
constexpr Box fastestv2_object{61.01F, 15.64125F, 130.99F, 80.35875F};

TEST(Fastestv2, ItsAnchorsShareTheClasses) {
  Rows table = fastestv2_rows(16);
  std::ranges::copy(fastestv2_rows(32), std::back_inserter(table));
  for (const auto& outputs :
       {fastestv2_maps(Form::nhwc), fastestv2_maps(Form::nchw), {shaped(table, Form::unbatched)}}) {
    Model model(outputs);
    expect_one(model.open_twice(), 79, 0.72F, fastestv2_object);
    EXPECT_EQ(model.recipe.head, Head::fastestv2);
  }
}

TEST(Fastestv2, MayBeCutBeforeItsActivations) {
  std::vector<Tensor> outputs;
  for (const int stride : {16, 32}) {
    for (Rows& part : fastestv2_grid(stride, 3)) {
      for (Row& row : part)
        std::ranges::transform(row, row.begin(),
                               [&](float one) { return row.size() == 80 ? std::log(one) : logit(one); });
      outputs.push_back(shaped(part, Form::nchw, stride));
    }
  }
  expect_one(Model(shuffled(outputs, 1)).open_twice(), 79, 0.72F, fastestv2_object);
}

TEST(Fastestv2, AnchorsAreAnnouncedOrStated) {
  Model model(fastestv2_maps(Form::nhwc));
  const test::LogCapture log;
  model.open();
  expect_one(model.open({.anchors = {1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 80, 40}}), 79, 0.72F, {86, 43, 106, 53});
  EXPECT_EQ(log.count("Yolo-FastestV2's standard ones"), 1);
  EXPECT_THAT(model.error({.anchors = {1, 1, 2, 2, 3, 3}}), testing::HasSubstr("12 numbers"));

  Model two(fastestv2_maps(Form::nhwc, 2));
  EXPECT_FALSE(two.is_read_as(Head::fastestv2));
  expect_one(two.open({.anchors = {1, 1, 2, 2, 3, 3, 80, 40}}), 79, 0.72F, {86, 43, 106, 53});
}

}  // namespace
}  // namespace inferry::families::planted_grids
