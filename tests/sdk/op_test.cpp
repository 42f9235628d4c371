// Operators that the application defines, on every backend.
#include "inferry/op.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <numeric>

#include "support/support.h"

namespace inferry::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

std::atomic<int> alive;

/// Two outputs: the input, repeated along its last axis, and its sum times a weight.
struct Repeat {
  explicit Repeat(const op::Node& node) : weight(node.input(1)[0]) { ++alive; }
  Repeat(const Repeat&) = delete;
  Repeat& operator=(const Repeat&) = delete;
  ~Repeat() { --alive; }

  static void shape(const op::Shapes& in) {
    op::Shapes::require(in.rank(0) == 2 && in.dim(0, 0).may_equal(1), "x must be one row");
    in.set(0, {1, in.dim(0, 1) * in.integer("times")});
    in.set(1, {1});
  }
  std::size_t workspace(const op::Node& node) const { return node.inputs()[0].size; }

  void cpu(const op::Node& node) const {
    const auto x = node.input(0);
    if (x[0] == 13) throw std::runtime_error("unlucky");
    auto* copy = static_cast<float*>(node.workspace());
    std::ranges::copy(x, copy);
    const auto y = node.output(0);
    node.parallel_for(
        y.size(), [&](std::size_t i, std::size_t) { y[i] = copy[i % x.size()]; }, 1);
    node.output(1)[0] = weight * std::accumulate(x.begin(), x.end(), 0.0F);
  }

  float weight;
};

/// Says which type it was given.
struct TypeCode {
  void cpu(const op::Node& node) const {
    if (node.inputs()[0].type == INFERRY_INT8) std::ranges::fill(node.output<std::int8_t>(), 8);
    if (node.inputs()[0].type == INFERRY_FLOAT16)
      std::ranges::fill(node.output<Float16>(), Float16::from(16));
  }
};

/// Its lowering is wrong on purpose, so that results show which form ran.
struct Drifted {
  void cpu(const op::Node& node) const {
    std::ranges::transform(node.input(0), node.output().begin(), std::negate{});
  }
  static op::Value lower(const op::Lowering& graph) {
    return graph.add("Add", {graph.value(0), graph.constant(100.0)});
  }
};

/// Its lowering is no valid graph.
struct Broken : Drifted {
  static op::Value lower(const op::Lowering& graph) { return graph.add("Add", {graph.value(0)}); }
};

/// Its lowering has an op that the built-in engine lacks.
struct Unusual : Drifted {
  static op::Value lower(const op::Lowering& graph) {
    return graph.add("Asinh", {graph.add("Sinh", {graph.add("Neg", {graph.value(0)})})});
  }
};

const std::vector<inferry_interface>& own_ops() {
  static const auto& ops = *new std::vector{
      op::define<Repeat>(
          {.name = "Repeat", .inputs = 2, .outputs = 2, .attributes = {{"times", 0}}, .required = {"times"}}),
      op::define<TypeCode>({.name = "TypeCode", .types = {DataType::float16, DataType::int8}}),
      op::define<Broken>({.name = "Broken"}), op::define<Unusual>({.name = "Unusual"}),
      op::define<Drifted>({.name = "HSigmoid"})};
  return ops;
}

std::string repeat(const char* type = "float", const char* input = "1,N",
                   const char* call = "<times = 2>(x, w)") {
  return fmt::format(
      "g ({0}[{1}] x) => ({0}[1,M] y, {0}[1] sum) <float[1] w = {{10}}> {{ y, sum = Repeat{2} }}", type,
      input, call);
}

class Op : public testing::TestWithParam<const char*> {
 protected:
  static Model open(const std::string& graph, std::map<std::string, OpForm> forms = {}) {
    return model_from(
        graph, {.runtimes = {GetParam()}, .strict = true, .ops = own_ops(), .op_forms = std::move(forms)});
  }
  static std::vector<float> run(const Model& model, const std::vector<float>& x, std::size_t output = 0) {
    return model.predict(Input{.tensors = {tensor_of(x, {1, std::ssize(x)})}}).outputs.at(output).to_floats();
  }
};

INSTANTIATE_TEST_SUITE_P(All, Op, testing::Values(INFERRY_BACKENDS),
                         [](const auto& test) { return test.param; });

TEST_P(Op, HasWeightsSeveralOutputsAndDynamicShapesAndIsTornDown) {
  {
    const Model model = open(repeat());
    EXPECT_THAT(run(model, {1, 2}), ElementsAre(1, 2, 1, 2));
    EXPECT_THAT(run(model, {1, 2, 3}), ElementsAre(1, 2, 3, 1, 2, 3));
    EXPECT_THAT(run(model, {1, 2, 3}, 1), ElementsAre(60));
    EXPECT_EQ(alive, 1);
    EXPECT_THAT(error_of([&] { run(model, {13}); }), AllOf(HasSubstr("(Repeat)"), HasSubstr("unlucky")));
  }
  EXPECT_EQ(alive, 0);
}

TEST_P(Op, GetsATypeThatItSupports) {
  EXPECT_THAT(run(open(repeat("float16")), {1.5F, 2}), ElementsAre(1.5F, 2, 1.5F, 2));
  EXPECT_THAT(run(open(repeat("int8")), {100, 3}, 1), ElementsAre(127));
  EXPECT_THAT(run(open("g (float[1,1] x) => (float[1,1] y) { y = TypeCode(x) }"), {0}), ElementsAre(16));
  EXPECT_THAT(run(open("g (int8[1,1] x) => (int8[1,1] y) { y = TypeCode(x) }"), {0}), ElementsAre(8));
}

TEST_P(Op, OverridesABundledOneInTheFormThatIsAskedFor) {
  const std::string graph = "g (float[1,1] x) => (float[1,1] y) { y = HSigmoid(x) }";
  EXPECT_THAT(run(open(graph, {{"", OpForm::kernel}}), {1}), ElementsAre(-1));
  EXPECT_THAT(run(open(graph, {{"", OpForm::kernel}, {"HSigmoid", OpForm::lowering}}), {1}),
              ElementsAre(101));
  EXPECT_EQ(open(graph).custom_nodes().at(0).form,
            run(open(graph), {1})[0] < 0 ? OpForm::kernel : OpForm::lowering);
}

TEST_P(Op, RunsInsideABranch) {
  const Model model = open(R"(g (float[1,1] x) => (float[1,1] y) <float zero = {0}> {
    top = ReduceMax<keepdims = 0>(x)
    positive = Greater(top, zero)
    y = If(positive) <then_branch = a () => (float[1,1] p) { p = HSigmoid(x) }, else_branch = b () => (float[1,1] q) { q = Identity(x) }>
  })",
                           {{"", OpForm::kernel}});
  EXPECT_THAT(run(model, {2}), ElementsAre(-2));
  EXPECT_THAT(run(model, {-3}), ElementsAre(-3));
}

TEST_P(Op, AWrongNodeFailsAtLoad) {
  const auto load = [](const std::string& graph) { return error_of([&] { Session(open(graph)); }); };
  EXPECT_THAT(load(repeat("float", "1,N", "(x, w)")), HasSubstr("\"times\" is missing"));
  EXPECT_THAT(load(repeat("float", "1,N", "<times = 2, tmies = 2>(x, w)")),
              HasSubstr("no attribute \"tmies\""));
  EXPECT_THAT(load(repeat("float", "1,N", "<times = \"two\">(x, w)")), HasSubstr("must be an integer"));
  EXPECT_THAT(load(repeat("float", "1,N", "<times = 2>(x)")), HasSubstr("has 1 inputs, and the op takes 2"));
  EXPECT_THAT(load(repeat("float", "3,N")),
              AllOf(HasSubstr("node \"layer_y\""), HasSubstr("[3,?]"), HasSubstr("one row")));
  EXPECT_THAT(load("g (float[1] x) => (float[1] y) { y = Mystery(x) }"),
              AllOf(HasSubstr("\"Mystery\""), HasSubstr("layer_y"), HasSubstr("Repeat"), HasSubstr("DCNv2"),
                    HasSubstr("-p")));
}

TEST_P(Op, ReplacesANodeOrFollowsATensor) {
  const Model model =
      open("g (float[1,2] x) => (float[1,2] y) { inner = LeakyRelu<alpha = 0.5>(x)  y = Neg(inner) }");
  EXPECT_THAT(run(model.with_node_replaced("layer_inner", "LeakyReLU"), {-4, 4}), ElementsAre(2, -4));
  EXPECT_THAT(run(model.with_node_replaced("inner", "LeakyReLU", {{"alpha", 0.25}}), {-4, 4}),
              ElementsAre(1, -4));
  EXPECT_THAT(run(model.with_op_after("y", "LeakyReLU", {{"alpha", 0}}), {-4, 4}), ElementsAre(2, 0));
  EXPECT_THAT(run(model.with_op_after("x", "HSwish"), {-4, 4}), ElementsAre(0, -4));
  EXPECT_THAT(run(model, {-4, 4}), ElementsAre(2, -4));
  EXPECT_THAT(error_of([&] { model.with_op_after("iner", "HSwish"); }), HasSubstr("\"inner\""));
}

TEST_P(Op, TheCheckFindsALoweringThatHasDrifted) {
  const auto comparisons = check_op("HSigmoid", {{2, 5}}, {}, {.runtimes = {GetParam()}, .ops = own_ops()});
  EXPECT_TRUE(comparisons.at(0).agrees) << comparisons[0].problem;
  EXPECT_TRUE(comparisons.at(1).ran);
  EXPECT_FALSE(comparisons[1].agrees);
  EXPECT_GT(comparisons[1].difference, 1);
}

TEST_P(Op, TheCheckSkipsOnlyALoweringThatAnotherRuntimeCanRun) {
  const auto lowering_of = [](const char* op) {
    return check_op(op, {{2, 5}}, {}, {.runtimes = {GetParam()}, .ops = own_ops()}).at(2);
  };
  const OpComparison broken = lowering_of("Broken");
  EXPECT_TRUE(broken.ran && !broken.agrees);
  const OpComparison unusual = lowering_of("Unusual");
  EXPECT_EQ(unusual.ran, std::string_view(GetParam()) != "builtin");
  EXPECT_EQ(unusual.agrees, unusual.ran) << unusual.problem;
}

}  // namespace
}  // namespace inferry::test
