// Agreement, and what is saved, for oriented boxes, embeddings, segments, maps and text.
#include <unistd.h>

#include <cmath>

#include "core/comparison/pixels.h"
#include "support/support.h"
#include "verify/sides/reference.h"

namespace inferry::verification {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

/// Both lie on a diagonal of the same upright box.
Answer diagonal_bar(bool rises) {
  Detection bar{.score = 1, .box = {0, 0, 50, 50}, .angle = rises ? -0.78F : 0.78F};
  bar.corners = {{10, 0}, {50, 40}, {40, 50}, {0, 10}};
  if (rises) bar.corners = {{0, 40}, {40, 0}, {50, 10}, {10, 50}};
  return {{.task = TaskKind::obb, .detections = {bar}}};
}

Answer embedded(std::vector<float> vector) {
  return {{.task = TaskKind::embed, .embedding = std::move(vector)}};
}

/// Of 10000 pixels, the first `background` are of class 0, and the rest of class 1.
Answer split_at(std::uint32_t background) {
  const std::uint32_t rest = 10000 - background;
  Answer answer{{.task = TaskKind::semantic, .segments = {{"road", 0, {{100, 100}, {0, background, rest}}}}}};
  if (rest > 0) answer.result.segments.push_back({"crack", 1, {{100, 100}, {background, rest}}});
  return answer;
}

template <class Value>
Answer mapped(const Shape& shape, Value value_at) {
  PixelMap map{Tensor::allocate({.shape = shape})};
  const std::span values = map.values.values<float>();
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(value_at(i));
  map.min = std::ranges::min(values);
  map.max = std::ranges::max(values);
  return {{.task = TaskKind::depth, .map = grid_of(map)}};
}

Answer reading(const char* text, float score) {
  return {{.task = TaskKind::text, .text = text, .score = score}};
}

TEST(FieldAgreement, OrientedBoxesAreMatchedByTheirOwnOutlines) {
  EXPECT_EQ(compare(diagonal_bar(true), diagonal_bar(true), 0.25F).box_iou.value(), 1);
  EXPECT_EQ(compare(diagonal_bar(true), diagonal_bar(false), 0.25F).matched.value(), 0);
}

TEST(FieldAgreement, EmbeddingsAreComparedByCosineAndNotByAGallerysNames) {
  Answer named = embedded({1, 0});
  named.result.classes = {{"ann", 0, 0.9F}};
  EXPECT_THAT(compare(named, embedded({0.8F, 0.6F}), 0).figures(0.2),
              ElementsAre(FieldsAre("cosine", DoubleNear(0.8, 1e-6), 0.95, true)));
  EXPECT_TRUE(compare(embedded({0.8F, 0.6F}), embedded({0.8F, 0.6F}), 0).is_within(0));
  for (const Answer& broken : {embedded({1, 0, 0}), embedded({1}), embedded({NAN, 0}), embedded({0, 0})})
    EXPECT_EQ(compare(named, broken, 0).difference.value(), 1);
}

TEST(FieldAgreement, ABackgroundDoesNotHideALostClass) {
  EXPECT_THAT(compare(split_at(9980), split_at(10000), 0).figures(0.2),
              ElementsAre(FieldsAre("segment_overlap", 0, 0.8, true)));
  EXPECT_NEAR(compare(split_at(9980), split_at(9985), 0).segment_iou.value(), 0.75, 1e-6);
  EXPECT_THAT(compare(split_at(10000), split_at(10000), 0).figures(0.2), IsEmpty());
}

TEST(FieldAgreement, ClassesWeighAsTheRootOfTheirPixels) {
  // Class 0 has an IoU of 4/6 over 6000 pixels, and class 1 too.
  EXPECT_NEAR(compare(split_at(4000), split_at(6000), 0).segment_iou.value(), 4.0 / 6, 1e-6);
  const double small = std::sqrt(0.1);
  const double large = std::sqrt(0.5);
  Agreement total = compare(split_at(9000), split_at(10000), 0);
  total += compare(split_at(5000), split_at(5000), 0);
  EXPECT_NEAR(total.segment_iou.value(), 2 * large / (2 * large + small), 1e-6);
}

TEST(FieldAgreement, AMapsErrorIsAShareOfItsDeviation) {
  const Shape shape{grid_side, grid_side};
  const auto stripes = [&](double low, double high) {
    return mapped(shape, [=](std::size_t i) { return i % 2 == 0 ? low : high; });
  };
  EXPECT_THAT(compare(stripes(10, 14), stripes(10.5, 14.5), 0).figures(0.2),
              ElementsAre(FieldsAre("map_error", 0.25, 0.2, false)));
  EXPECT_EQ(compare(stripes(10, 14), stripes(12, 12), 0).map_error.value(), 1);
  EXPECT_EQ(compare(stripes(10, 14), stripes(10, NAN), 0).map_error.value(), 1);
  EXPECT_EQ(compare(stripes(10, 14), {}, 0).map_error.value(), 1);
  EXPECT_TRUE(compare(stripes(100, 100), stripes(100.01, 100), 0).is_within(0.2));
  EXPECT_FALSE(compare(stripes(0, 0), stripes(0, 1), 0).is_within(0.2));
}

TEST(FieldAgreement, AGridMeetsEveryPhaseOfAnUpscaling) {
  constexpr std::size_t side = std::size_t{4} * grid_side;
  const Answer phases = mapped({side, side}, [](std::size_t i) { return i / side % 4 * 4 + i % 4; });
  const std::vector<float> seen = phases.result.map->values.to_floats();
  for (int phase = 0; phase < 16; ++phase) EXPECT_GT(std::ranges::count(seen, phase), 100) << phase;
}

TEST(FieldAgreement, TheGridsPointsAreThoseOfSavedReferences) {
  const std::vector<float> seen =
      mapped({480, 960}, [](std::size_t i) { return i; }).result.map->values.to_floats();
  EXPECT_THAT((std::array{seen[0], seen[1], seen.back()}), ElementsAre(4817, 1949, 458865));
}

TEST(FieldAgreement, LinesMustBeEqualAndAsSure) {
  Agreement total = compare(reading("AB 123", 0.75F), reading("AB 123", 0.5F), 0);
  total += compare(reading("", 0), reading("x", 0.25F), 0);
  total += compare(reading("", 0), reading("", 0), 0);
  EXPECT_THAT(total.figures(0.2), ElementsAre(FieldsAre("text_agreement", 0.75, 0.8, true),
                                              FieldsAre("score_drift", 0.25, 0.1, false)));
  EXPECT_THAT(compare({{.text = "an input"}}, {}, 0).figures(0.2), IsEmpty());
}

class SavedFields : public testing::Test {
 protected:
  void TearDown() override { fs::remove(file); }

  Answer saved(const Answer& answer) {
    Record record{"net.onnx", "onnxruntime:cpu", {.task = answer.result.task}, 50};
    record.answers[""]["id:0"] = answer;
    write_record(file, record);
    return read_record(file).answers.at("").at("id:0");
  }

  const fs::path file = fs::temp_directory_path() / ("inferry-fields-" + std::to_string(getpid()));
};

TEST_F(SavedFields, AreReadAsTheyWereWritten) {
  for (const Answer& given :
       {diagonal_bar(true), embedded({0.8F, -0.6F}), split_at(9980), reading("写真 \"\x1b", 0.5F)})
    EXPECT_EQ(saved(given).result.to_json(), given.result.to_json());
}

TEST_F(SavedFields, AMapOfAnySizeTakesAFewKilobytes) {
  for (const Shape& shape : {Shape{3, 2}, Shape{600, 400, 3}}) {
    const Answer given = mapped(shape, [](std::size_t i) { return 1000 + 50 * std::sin(i); });
    EXPECT_LT(compare(saved(given), given, 0).map_error.value(), 1e-3);
    EXPECT_LT(fs::file_size(file), 36000U);
  }
}

TEST_F(SavedFields, ADamagedGridIsRefused) {
  saved(mapped({2, 2}, [](std::size_t i) { return i; }));
  std::string text = read_file(file);
  write_file(file, text.replace(text.find("\"grid\":["), 8, "\"grid\":[0,"));
  EXPECT_THAT(test::error_of([&] { read_record(file); }), testing::HasSubstr("grid is not whole"));
}

}  // namespace
}  // namespace inferry::verification
