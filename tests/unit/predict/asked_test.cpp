#include "predict/asked.h"

#include "predict/predictor.h"
#include "support/support.h"

namespace inferry::predict {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Two cats that overlap by 0.6, a dog on the first, and a doubtful dog.
constexpr const char* pets = R"(g (float[1,3,32,32] x) => (float[1,4,6] y) {
  y = Constant<value = float[1,4,6] {0, 0, 16, 10, 0.9, 0, 0, 0, 16, 9, 0.7, 1, 4, 0, 20, 10, 0.5, 0,
                                     20, 20, 30, 30, 0.15, 1}>() })";

LoadedModel loaded_from(const std::string& graph, const Recipe& recipe) {
  const std::string bytes = test::onnx_from(graph);
  return {runtime::Artifact::open(ModelBytes{std::as_bytes(std::span(bytes))}), {.recipe = recipe}};
}

class AskedJobs : public testing::Test {
 protected:
  Job answer(Predictor& predictor, const Recipe* asked) const {
    Job job{.input = {.picture = picture}, .asked = asked};
    predictor.predict(std::array{&job});
    return job;
  }
  static std::vector<float> scores_of(const std::vector<Detection>& objects) {
    std::vector<float> scores(objects.size());
    std::ranges::transform(objects, scores.begin(), &Detection::score);
    return scores;
  }

  std::vector<std::uint8_t> pixels = std::vector<std::uint8_t>(std::size_t{32} * 32 * 3);
  const Frame picture = Frame::wrap(PixelFormat::rgb, pixels.data(), 32, 32);
  LoadedModel model = loaded_from(pets, {.head = Head::end2end, .labels = {"cat", "dog"}});
};

TEST_F(AskedJobs, GetWhatAModelWithTheirRecipeGives) {
  Predictor shared(model, {1, 1});
  shared.reach_down_to(0.1F);
  const std::vector<std::pair<Recipe, std::vector<float>>> cases{
      {{}, {0.9F, 0.7F, 0.5F}},
      {{.conf = 0.05F}, {0.9F, 0.7F, 0.5F, 0.15F}},
      {{.conf = 0.6F}, {0.9F, 0.7F}},
      {{.iou = 0.5F}, {0.9F, 0.7F}},
      {{.agnostic = true}, {0.9F, 0.5F}},
      {{.conf = 0, .classes = {"Dog"}}, {0.7F, 0.15F}},
      {{.task = TaskKind::detect, .max_detections = 1}, {0.9F}}};
  for (const auto& [asked, scores] : cases) {
    LoadedModel opened = model.with_recipe(asked);
    Predictor own(opened, {1, 1});
    const Result result = answer(shared, &asked).result;
    EXPECT_EQ(scores_of(result.detections), scores) << asked.to_json();
    EXPECT_EQ(result.to_json(), answer(own, nullptr).result.to_json());
  }
  EXPECT_EQ(answer(shared, nullptr).result.detections.size(), 4U);
}

TEST_F(AskedJobs, FailAloneForAWrongValue) {
  Predictor predictor(model, {1, 1});
  const std::vector<std::pair<Recipe, std::string>> cases{{{.conf = NAN}, "from 0 to 1"},
                                                          {{.classes = {"cow"}}, "no class \"cow\""},
                                                          {{.top_k = 0}, "1 or more"},
                                                          {{.size = Size{64, 64}}, "cannot set size"},
                                                          {{.task = TaskKind::pose}, "task is detect"}};
  for (const auto& [asked, message] : cases) {
    Job wrong{.input = {.picture = picture}, .asked = &asked};
    Job right{.input = {.picture = picture}};
    predictor.predict(std::array{&wrong, &right});
    ASSERT_TRUE(wrong.error);
    const auto rethrow = [&] { std::rethrow_exception(wrong.error); };
    EXPECT_THROW(rethrow(), UsageError);
    EXPECT_THAT(test::error_of(rethrow), HasSubstr(message));
    EXPECT_EQ(right.result.detections.size(), 3U);
  }
}

TEST_F(AskedJobs, ShareABatchWhateverTheyAsk) {
  LoadedModel classifier = loaded_from("g (float[N,3] x) => (float[N,3] y) { y = Identity(x) }",
                                       {.task = TaskKind::classify, .labels = {"a", "b", "c"}});
  Predictor predictor(classifier, {1, 1}, 4);
  const std::array<Recipe, 3> asked{{{.top_k = 1}, {.task = TaskKind::raw}, {.top_k = 2}}};
  std::array<Job, 3> jobs;
  for (std::size_t i = 0; i < jobs.size(); ++i)
    jobs[i] = {.input = {.tensors = {test::tensor_of({0.25F, 0.625F, 0.125F}, {1, 3})}}, .asked = &asked[i]};
  predictor.predict(std::array{jobs.data(), &jobs[1], &jobs[2]});
  EXPECT_EQ(jobs[0].result.classes.size(), 1U);
  EXPECT_THAT(jobs[1].result.outputs.at(0).to_floats(), ElementsAre(0.25F, 0.625F, 0.125F));
  EXPECT_EQ(jobs[2].result.classes.at(1).label, "a");
}

TEST_F(AskedJobs, GetRawOutputsPastFollowersAndWithTheirState) {
  const Recipe raw{.task = TaskKind::raw};
  LoadedModel cascade = model.followed_by(model, {.name = "again"});
  Predictor detector(cascade, {1, 1});
  const std::vector<float> zeros(std::size_t{3} * 32 * 32);
  Job job{.input = {.tensors = {test::tensor_of(zeros, {1, 3, 32, 32})}}, .asked = &raw};
  detector.predict(std::array{&job});
  ASSERT_FALSE(job.error);
  EXPECT_EQ(job.result.outputs.at(0).to_floats().at(4), 0.9F);

  LoadedModel adder = loaded_from(
      "g (float[1,1] x, float[1,1] h) => (float[1,1] sum, float[1,1] y) { sum = Add(x, h) y = Neg(sum) }",
      {.feedback = {{"sum", "h"}}});
  Predictor stateful(adder, {1, 1});
  job = {.input = {.tensors = {test::tensor_of({3}, {1, 1})}}, .asked = &raw};
  stateful.predict(std::array{&job});
  ASSERT_EQ(job.result.outputs.size(), 2U);
  EXPECT_EQ(job.result.outputs[0].name, "sum");
  EXPECT_THAT(job.result.outputs[1].to_floats(), ElementsAre(-3));
}

TEST_F(AskedJobs, DoNotShareTheFailureOfARuntime) {
  LoadedModel table = loaded_from(
      "g (float[N,1] x) => (float[N,1] y) <float[2] t = {5, 7}> { i = Cast<to = 7>(x) y = Gather(t, i) }",
      {});
  Predictor predictor(table, {1, 1}, 2);
  const Recipe raw{.task = TaskKind::raw};
  Job beyond{.input = {.tensors = {test::tensor_of({9}, {1, 1})}}, .asked = &raw};
  Job within{.input = {.tensors = {test::tensor_of({1}, {1, 1})}}, .asked = &raw};
  predictor.predict(std::array{&beyond, &within});
  ASSERT_FALSE(within.error);
  EXPECT_THAT(within.result.outputs.at(0).to_floats(), ElementsAre(7));
}

TEST_F(AskedJobs, AlsoReportWhatTheirResultLeavesOut) {
  LoadedModel narrow = model.with_recipe({.classes = {"cat"}, .max_detections = 1, .agnostic = true});
  Predictor predictor(narrow, {1, 1});
  const std::vector<std::string> dogs{"dog"};
  Job job{.input = {.picture = picture}, .also_report = dogs};
  predictor.predict(std::array{&job});
  EXPECT_THAT(scores_of(job.result.detections), ElementsAre(0.9F));
  EXPECT_THAT(scores_of(job.also_found), ElementsAre(0.7F, 0.15F));
}

}  // namespace
}  // namespace inferry::predict
