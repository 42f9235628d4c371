#include <cmath>

#include "config/labels.h"
#include "unit/families/planted.h"

namespace inferry::families {
namespace {

Tensor logits_of_three() {
  Tensor logits = test::tensor_of({0, std::log(7.0F), std::log(2.0F)}, {1, 3});
  logits.name = "y";
  return logits;
}

TEST(Classify, LogitsGetASoftmaxAndImageNetsCrop) {
  Planted model({logits_of_three()});
  const Result result = model.open({.labels = {"a", "b", "c"}, .top_k = 2});
  ASSERT_EQ(result.classes.size(), 2);
  EXPECT_EQ(result.classes[0].label, "b");
  EXPECT_NEAR(result.classes[0].score, 0.7, 1e-6);
  EXPECT_EQ(result.classes[1].class_id, 2);
  EXPECT_EQ(model.recipe.crop, 0.875F);
  EXPECT_EQ(model.recipe.std, imagenet_range().std);

  model.open({.resize = Resize::stretch});
  EXPECT_EQ(model.recipe.crop, std::nullopt);
}

Tensor vector_of(std::size_t length, float first, float rest) {
  std::vector values(length, rest);
  values[0] = first;
  Tensor vector = test::tensor_of(values, {1, static_cast<std::int64_t>(length)});
  vector.name = "y";
  return vector;
}

TEST(Classify, AnAssumedSoftmaxIsAnnounced) {
  Planted model({logits_of_three()});
  for (const auto& [origin, is_assumed] : {std::pair{"Gemm", true}, {"LogSoftmax", false}}) {
    model.facts.traits.origins["y"] = {origin};
    const test::LogCapture log;
    EXPECT_NEAR(model.open().classes.at(0).score, 0.7, 1e-6);
    EXPECT_THAT(log.lines(),
                testing::Contains(testing::HasSubstr("get a softmax")).Times(is_assumed ? 1 : 0));
  }
}

TEST(Classify, AVectorOfUnitLengthIsAnEmbeddingUnlessTheUserSaysOtherwise) {
  Planted model({vector_of(17, 0.6F, -0.2F)});
  model.facts.traits.origins["y"] = {"Div"};
  EXPECT_NEAR(model.open().embedding.at(0), 0.6, 1e-6);
  EXPECT_EQ(model.open({.task = TaskKind::classify}).classes.at(0).class_id, 0);
}

TEST(Classify, ALinearLayerOfAnEmbeddingsWidthTakesTheUsersWord) {
  Planted model({vector_of(256, 3, -4.0F / std::sqrt(255.0F))});
  model.facts.traits.origins["y"] = {"Gemm"};
  model.open();
  EXPECT_THAT(model.refusal,
              testing::AllOf(testing::HasSubstr("--task classify"), testing::HasSubstr("--task embed")));
  EXPECT_NEAR(model.open({.task = TaskKind::embed}).embedding.at(0), 0.6, 1e-6);
  EXPECT_EQ(model.open({.labels = Labels(256, "a")}).classes.size(), 5);
}

TEST(Classify, APointOrABoxIsNoLogits) {
  for (const std::vector<float>& values : Rows{{40, 22},
                                               {10, 12, 50, 60},
                                               {0.2F, 0.3F, 0.8F, 0.9F},
                                               {0.5F, 0.5F, 0.4F, 0.3F},
                                               {10, 12, 50, 60, 0.9F}}) {
    Planted model({table_of({values})});
    model.facts.traits.origins["y"] = {"Gemm"};
    model.open();
    EXPECT_THAT(model.refusal, testing::HasSubstr("may be coordinates")) << testing::PrintToString(values);
    EXPECT_EQ(model.open({.task = TaskKind::classify}).classes.size(), values.size());
  }
}

TEST(Classify, AFewLogitsAreReadWithAWordOfDoubt) {
  for (const std::vector<float>& values : Rows{{2, -1},
                                               {0.7F, 0.6F},
                                               {1000, 999},
                                               {4, 1, 2, 3},
                                               {90, 0, 0, 0},
                                               {0.9F, 0.1F, 0.3F, 0.2F},
                                               {9, 1, -4, 0, 2}}) {
    Planted model({table_of({values})});
    model.facts.traits.origins["y"] = {"Gemm"};
    const test::LogCapture log;
    EXPECT_EQ(model.open().classes.at(0).class_id, 0) << testing::PrintToString(values);
    model.open({.labels = Labels(values.size(), "a")});
    EXPECT_EQ(log.count("if they are measurements"), 1);
  }
}

TEST(Classify, LogitsMayLookLikeABoxForOnePicture) {
  Planted model({table_of({{0.2F, 0.3F, 0.8F, 0.9F}})});
  model.facts.traits.origins["y"] = {"Gemm"};
  model.facts.probe_with = [](Size /*size*/, const Pattern& /*pattern*/) {
    return std::vector{table_of({{2, -1, 0.5F, -1}})};
  };
  EXPECT_EQ(model.open().classes.at(0).class_id, 3);
}

TEST(Classify, LandmarksAreNoLogits) {
  Planted model({vector_of(136, 0.2F, 0.5F)});
  model.facts.traits.origins["y"] = {"Gemm"};
  model.open();
  EXPECT_THAT(model.refusal, testing::HasSubstr("may be coordinates"));
}

}  // namespace
}  // namespace inferry::families
