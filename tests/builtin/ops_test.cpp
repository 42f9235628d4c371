#include <algorithm>
#include <cmath>

#include "builtin/harness.h"
#include "builtin/program/memory.h"
#include "builtin/steps/axis.h"
#include "support/support.h"

namespace inferry::builtin::test {
namespace {

using inferry::test::error_of;
using testing::HasSubstr;

Shape some_shape(Random& random, std::size_t least_rank = 1) {
  const auto rank = static_cast<std::size_t>(random.between(static_cast<Index>(least_rank), 4));
  return random.shape(rank, rank < 3 ? 150 : rank == 3 ? 35 : 18);
}

std::size_t some_axis(Random& random, const Array& x) { return random.between(0, std::ssize(x.shape) - 1); }
Attribute axis_of(std::size_t axis) { return number(static_cast<double>(axis)); }

TEST_P(Engine, MapsEachFunctionOverAnyLayoutWithBroadcasting) {
  for (int number = 0; number <= static_cast<int>(Function::log); ++number) {
    const auto function = static_cast<Function>(number);
    if (function >= Function::from_float16 && function < Function::power) continue;
    SCOPED_TRACE(number);
    for_seeds(6, [&](Random& random) {
      const Array a = random.array(some_shape(random), 1 << 10, 0x1p-8);
      Shape fewer(a.shape.begin() + random.between(0, 1), a.shape.end());
      for (Index& length : fewer) length = random.between(0, 2) == 0 ? 1 : length;
      const Array b = random.array(fewer, 40, 0.125);
      const Parameters parameters{0.25F, -7, -2, 9};
      Builder builder(kernels(), false, 3);
      const std::vector inputs{builder.allocate(a.shape, random.permutation(a.shape.size())),
                               builder.allocate(b.shape, random.permutation(b.shape.size()))};
      const View out = builder.map(function, inputs[0], inputs[1], parameters);
      expect(builder.finish(inputs, {out}), {a, b}, {reference::elementwise(function, a, b, parameters)},
             1e-6);
    });
  }
}

TEST_P(Engine, ActivationsKeepNaNsAndDoNotOverflow) {
  const Array x{{7}, {NAN, -1e30, -200, 0, 1e-3, 200, 1e30}};
  const std::map<std::string, Numbers> expected{{"Relu", {NAN, 0, 0, 0, 1e-3, 200, 1e30}},
                                                {"Sigmoid", {NAN, 0, 0, 0.5, 0.50025, 1, 1}},
                                                {"Tanh", {NAN, -1, -1, 0, 1e-3, 1, 1}},
                                                {"Erf", {NAN, -1, -1, 0, 0.001128, 1, 1}},
                                                {"Exp", {NAN, 0, 0, 1, 1.001, INFINITY, INFINITY}},
                                                {"HardSigmoid", {NAN, 0, 0, 0.5, 0.5002, 1, 1}}};
  for (const auto& [op, values] : expected) {
    SCOPED_TRACE(op);
    Graph graph;
    const std::string out = graph.node(op, {graph.input(x)});
    expect(graph, out, {x.shape, values}, op == "Relu" ? 0 : 2e-6);
  }
}

TEST_P(Engine, MultipliesMatrices) {
  for_seeds(40, [](Random& random) {
    const Index depth = random.between(1, 20);
    const Index batch = random.between(1, 3);
    const Array a = random.array({random.between(0, 1) == 0 ? 1 : batch, random.between(1, 60), depth});
    const bool has_weights = random.between(0, 2) == 0;
    const Index width = random.between(1, 90);
    const Array b = random.array(has_weights ? Shape{depth, width} : Shape{2, batch, depth, width});
    Graph graph;
    const std::string left = graph.shuffled_input(a, random);
    const std::string product =
        graph.node("MatMul", {left, has_weights ? graph.constant(b) : graph.shuffled_input(b, random)});
    const std::string out = graph.node("Mul", {product, graph.constant({{}, {0.5}})});
    expect(graph, out,
           reference::elementwise(Function::multiply, reference::matrix_product(a, b), {{}, {0.5}}));
  });
}

TEST_P(Engine, ReducesAndTakesSoftmaxAlongAnyAxis) {
  for_seeds(40, [](Random& random) {
    const Array x =
        random.array(random.between(0, 5) == 0 ? Shape{2, 700} : some_shape(random), 1 << 20, 0x1p-16);
    const std::size_t axis = some_axis(random, x);
    const std::size_t other = some_axis(random, x);
    Shape axes{static_cast<Index>(axis)};
    if (other != axis) axes.push_back(static_cast<Index>(other));
    Graph graph;
    const std::string in = graph.shuffled_input(x, random);
    const std::vector outputs{graph.node("Softmax", {in}, {{"axis", axis_of(axis)}}),
                              graph.node("ReduceSum", {in, graph.list(axes)}),
                              graph.node("ReduceMax", {in, graph.list(axes)})};
    const auto reduced = [&](Function function) {
      return reference::reduction(function, reference::reduction(function, x, axis), other);
    };
    expect(program_of(graph, outputs), graph.inputs,
           {reference::softmax(x, axis), reduced(Function::add), reduced(Function::maximum)});
  });
}

TEST_P(Engine, ResizesAndPads) {
  for_seeds(40, [](Random& random) {
    const Array x = random.array(random.shape(4, 12));
    const Shape sizes{x.shape[0], x.shape[1], random.between(1, 30), random.between(1, 30)};
    const Shape pads{
        0, random.between(0, 2), 0, random.between(0, 3), 0, 0, random.between(0, 2), random.between(0, 3)};
    Array resized = x;
    Array padded = x;
    for (const std::size_t axis : {1, 2, 3}) {
      const double ratio = static_cast<double>(x.shape[axis]) / static_cast<double>(sizes[axis]);
      resized = reference::resampling(resized, axis, sizes[axis],
                                      [&](Index i) { return (static_cast<double>(i) + 0.5) * ratio - 0.5; });
      padded = reference::resampling(padded, axis, x.shape[axis] + pads[axis] + pads[4 + axis],
                                     [&](Index i) { return static_cast<double>(i - pads[axis]); });
    }
    Graph graph;
    const std::string in = graph.shuffled_input(x, random);
    const std::vector outputs{
        graph.node("Resize", {in, "", "", graph.list(sizes)}, {{"mode", text("linear")}}),
        graph.node("Pad", {in, graph.list(pads)}, {{"mode", text("edge")}})};
    expect(program_of(graph, outputs), graph.inputs, {resized, padded});
  });
}

/// Appends one op that only moves values, and does the same to `x`.
std::string move_at_random(Graph& graph, const std::string& in, Array& x, Random& random) {
  const std::size_t axis = some_axis(random, x);
  const Index length = x.shape[axis];
  const Index first = random.between(0, length - 1);
  const Index step = random.between(1, 2) * (random.between(0, 2) == 0 ? -1 : 1);
  const Axes axes = random.permutation(x.shape.size());
  const Numbers places{static_cast<double>(first), 0, static_cast<double>(length - 1)};
  switch (random.between(0, 4)) {
    case 0:
      x = reference::transposition(x, axes);
      return graph.node("Transpose", {in}, {{"perm", numbers(axes)}});
    case 1:
      std::swap(x.shape[axis], x.shape[axes[0]]);
      return graph.node("Reshape", {in, graph.list(x.shape)});
    case 2:
      x = reference::resampling(x, axis, divide_up(step > 0 ? length - first : first + 1, std::abs(step)),
                                [&](Index i) { return static_cast<double>(first + i * step); });
      return graph.node("Slice", {in, graph.list({first}), graph.list({step > 0 ? INT64_MAX : INT64_MIN}),
                                  graph.list({static_cast<Index>(axis)}), graph.list({step})});
    case 3:
      x = reference::concatenation(x, reference::elementwise(Function::absolute, x, x), axis);
      return graph.node("Concat", {in, graph.node("Abs", {in})}, {{"axis", axis_of(axis)}});
    default:
      x = reference::resampling(x, axis, 3, [&](Index i) { return places[i]; });
      return graph.node("Gather", {in, graph.list({first, 0, -1})}, {{"axis", axis_of(axis)}});
  }
}

TEST_P(Engine, AnyChainOfShapeOpsMovesValuesExactly) {
  for_seeds(120, [](Random& random) {
    Array x = random.array(some_shape(random, 2));
    Graph graph;
    graph.input({{1}, {0}});
    std::string name = random.between(0, 4) == 0 ? graph.constant(x) : graph.input(x);
    for (int i = 0; i < 4; ++i) name = move_at_random(graph, name, x, random);
    expect(graph, name, x, 0);
  });
}

TEST_P(Engine, RanksAndGathers) {
  for_seeds(20, [](Random& random) {
    const Array x = random.array({2, random.between(3, 40), random.between(1, 5)}, 9, 1);
    const Array largest = tabulate({2, 3, x.shape[2]}, [&](const Shape& at) {
      Numbers line = tabulate({x.shape[1]}, [&](const Shape& i) {
                       return x.at({at[0], i[0], at[2]});
                     }).values;
      std::ranges::sort(line, std::greater());
      return line[at[1]];
    });
    Graph graph;
    const std::string in = graph.shuffled_input(x, random);
    const std::string top = graph.node("TopK", {in, graph.list({3})}, {{"axis", number(1)}}, 2);
    const std::string again = graph.node("GatherElements", {in, top + ":1"}, {{"axis", number(1)}});
    expect(program_of(graph, {top, again}), graph.inputs, {largest, largest}, 0);
  });
}

TEST_P(Engine, RefusesWhatItWouldComputeWrongly) {
  const auto refusal = [](const std::string& op, const Shape& weights,
                          const std::map<std::string, Attribute>& attributes) {
    Random random(0);
    Graph graph;
    std::vector inputs{graph.input(random.array({1, 4, 6, 6}))};
    if (!weights.empty()) inputs.push_back(graph.constant(random.array(weights)));
    const std::string out = graph.node(op, inputs, attributes);
    return error_of([&] { program_of(graph, {out}); });
  };
  EXPECT_THAT(refusal("LSTM", {}, {}), HasSubstr("lacks the op LSTM"));
  EXPECT_THAT(refusal("Relu", {}, {{"novelty", number(1)}}),
              HasSubstr("(Relu): it lacks the attribute novelty"));
  EXPECT_THAT(refusal("Cast", {}, {{"to", number(7)}}), HasSubstr("to integers only in constants"));
  EXPECT_THAT(refusal("Conv", {8, 3, 1, 1}, {}), HasSubstr("do not fit"));
  EXPECT_THAT(refusal("Conv", {8, 4, 7, 7}, {}), HasSubstr("larger than its input"));
  EXPECT_THAT(refusal("Conv", {8, 4, 1, 1}, {{"strides", {{0, 1}}}}), HasSubstr("strides"));
  EXPECT_THAT(refusal("Conv", {8, 4, 1, 1}, {{"group", number(0)}}), HasSubstr("do not fit"));
  EXPECT_THAT(refusal("Add", {5}, {}), HasSubstr("do not broadcast"));
  EXPECT_THAT(refusal("Resize", {}, {{"mode", text("cubic")}}), HasSubstr("lacks the mode cubic"));
}

TEST(PackedWeights, AreSharedByEqualWeightsWhileAnyoneHoldsThem) {
  int packings = 0;
  const auto pack = [&](double value, const std::string& form) {
    return packed(make_constant(DataType::float32, {2}, {1, value}), form, 2, [&](float*) { ++packings; });
  };
  auto first = pack(2, "one");
  EXPECT_EQ(pack(2, "one"), first);
  EXPECT_NE(pack(3, "one"), first);
  EXPECT_NE(pack(2, "other"), first);
  first.reset();
  pack(2, "one");
  EXPECT_EQ(packings, 4);
}

TEST(Threads, DoEachItemOnce) {
  Threads threads(4, true);
  for (Index items = 0; items < 300; ++items) {
    std::vector<int> done(items);
    threads.for_each(items, [&](Index item, int) { ++done[item]; });
    ASSERT_THAT(done, testing::Each(1));
  }
}

}  // namespace
}  // namespace inferry::builtin::test
