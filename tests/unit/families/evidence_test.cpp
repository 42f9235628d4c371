// Outputs with the shapes of real families, and nothing else of them, must not be read as those.
#include <fmt/format.h>

#include <numeric>

#include "config/recipe_keys.h"
#include "support/seeded.h"
#include "unit/families/planted.h"

namespace inferry::families {
namespace {

using test::Random;

template <class Value>
Value one_of(Random& random, std::initializer_list<Value> values) {
  return values.begin()[random.between(0, static_cast<int>(values.size()) - 1)];
}

std::int64_t made_up_channels(Random& random) {
  return random.one_in(4) ? random.between(1, 130)
                          : one_of(random, {1,  2,  3,  4,  5,  6,  7,  10, 15,  16,  18,  20,
                                            32, 56, 64, 68, 80, 84, 85, 95, 112, 116, 144, 255});
}

/// For a picture of 64x64: maps of its grids, tables of their cells, short lists, or one of any of these.
std::vector<Shape> made_up_shapes(Random& random) {
  const std::vector<std::int64_t> sides = one_of<std::vector<std::int64_t>>(
      random, {{8, 4, 2}, {8, 4, 2}, {8, 4, 2, 1}, {4, 2}, {4}, {16}, {64}});
  const std::int64_t anchors = one_of(random, {1, 1, 2, 3});
  const std::int64_t cells = anchors * std::inner_product(sides.begin(), sides.end(), sides.begin(), 0L);
  const std::int64_t rows = one_of(random, {1, 10, 100, 300});
  const int form = random.between(0, 7);
  std::vector<Shape> shapes;
  for (int branch = one_of(random, {1, 1, 2, 2, 3, 4}); branch > 0; --branch) {
    std::int64_t channels = shapes.empty() && branch > 1 && random.one_in(2) ? 4 : made_up_channels(random);
    if (sides[0] == 64) channels = std::min<std::int64_t>(channels, 1 + channels % 7);  // To stay quick.
    for (const std::int64_t side : form < 3 ? sides : std::vector<std::int64_t>{0}) {
      shapes.push_back(std::array<Shape, 8>{{{1, channels, side, side},
                                             {1, side, side, channels},
                                             {1, side * side * anchors, channels},
                                             {1, cells, channels},
                                             {1, channels, cells},
                                             {1, rows, channels},
                                             {rows, channels},
                                             {1, channels}}}[form]);
    }
  }
  return shapes;
}

/// Numbers from `low` to `high` that have nothing to do with their places.
Tensor noise(Random& random, const Shape& shape, float low, float high, std::size_t index) {
  Tensor tensor = Tensor::allocate({.name = fmt::format("y{}", index), .shape = shape});
  // Tests are not optimised, and `random` would take longer than all the families. This is Knuth's generator.
  std::uint64_t state = random.between(0, 1 << 30);
  float* value = tensor.values<float>().data();
  for (const float* end = value + tensor.element_count(); value != end; ++value) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    *value = low + (high - low) * static_cast<float>((state >> 33U) % 9973) / 9972;
  }
  return tensor;
}

struct Ending {
  const char* op;
  float low;
  float high;
};

/// Each output is that operator's, after a convolution.
graph::Traits traits_ending_in(const std::vector<Tensor>& outputs, const std::string& op) {
  std::vector<std::string> declared;
  std::string body;
  for (const Tensor& output : outputs) {
    declared.push_back(fmt::format("float{} {}", format_shape(output.shape), output.name));
    body += fmt::format(" {0}c = Conv(x, w) {0}e = {1}({0}c) {0} = Reshape({0}e, shape)", output.name, op);
  }
  const std::string text =
      fmt::format("g (float[1,3,64,64] x) => ({}) {{{}}}", fmt::join(declared, ", "), body);
  return graph::traits_of(graph::Graph(test::onnx_from(text), {}));
}

/// The task that it is read as, if it is read at all. A refusal must name a flag.
std::optional<TaskKind> task_read_from(Planted& model) {
  std::string refusal;
  try {
    refusal = recognise(model.facts, model.recipe).refusal;
  } catch (const Error& error) {
    refusal = error.what();
  }
  if (refusal.empty()) return model.recipe.task;
  EXPECT_THAT(refusal, testing::HasSubstr("--"));
  return std::nullopt;
}

/// Small values pass for a detector's in an empty picture, unless the graph shows where they come from.
TEST(Evidence, WhatIsOnlyIdleIsAnnouncedAndASoftmaxGivesNoBoxes) {
  int announced = 0;
  test::for_each_seed(1000, [&](Random& random) {
    std::vector<Tensor> outputs;
    for (const Shape& shape : made_up_shapes(random))
      outputs.push_back(noise(random, shape, 0, 0.2F, outputs.size()));
    Planted model(outputs);
    const bool is_softmax = random.one_in(2);
    if (is_softmax) model.facts.traits = traits_ending_in(outputs, "Softmax");
    const test::LogCapture log;
    const std::optional<TaskKind> task = task_read_from(model);
    if (!task || !finds_objects(*task)) return;
    ++announced;
    EXPECT_FALSE(is_softmax) << name_outputs(model.facts) << " are read as " << to_string(*model.recipe.head);
    EXPECT_GT(
        log.count("a test picture shows no box") + log.count(" head, so it gets") + log.count("has a DETR"),
        0)
        << name_outputs(model.facts) << " are read as " << to_string(*model.recipe.head);
  });
  EXPECT_GT(announced, 0);
}

TEST(Evidence, NoModelIsReadByItsShapesAlone) {
  const test::LogCapture quiet;
  int read = 0;
  test::for_each_seed(3000, [&](Random& random) {
    const auto ending = one_of<Ending>(random, {{"Identity", -9, 9},
                                                {"Neg", -300, 300},
                                                {"Tanh", -1, 1},
                                                {"Sigmoid", 0, 1},
                                                {"Abs", 0, 64},
                                                {"Exp", 0, 1000}});
    std::vector<Tensor> outputs;
    for (const Shape& shape : made_up_shapes(random))
      outputs.push_back(noise(random, shape, ending.low, ending.high, outputs.size()));
    Planted model(outputs);
    const bool has_graph = random.one_in(2);
    if (has_graph) model.facts.traits = traits_ending_in(outputs, ending.op);

    const std::optional<TaskKind> task = task_read_from(model);
    if (!task) return;
    ++read;
    // Here the made-up model is, by chance, a sound one: logits or a sigmoid's scores for classes, or a mask.
    const bool gives_scores = ending.low < 0 || ending.high == 1 || outputs[0].element_count() < 8;
    const bool is_sound = outputs.size() == 1 &&
                          ((task == TaskKind::classify && gives_scores) ||
                           (task == TaskKind::semantic && has_graph && ending.high == 1 && ending.low == 0));
    EXPECT_TRUE(is_sound) << name_outputs(model.facts) << (has_graph ? " from " : " like ") << ending.op
                          << " are read as " << model.recipe.to_json().substr(0, 300);
  });
  EXPECT_GT(read, 0);  // Or the probe would not be working.
}

}  // namespace
}  // namespace inferry::families
