#include <cmath>

#include "builtin/harness.h"
#include "builtin/steps/convolution.h"

namespace inferry::builtin::test {
namespace {

using testing::ElementsAre;

/// A window, the attributes that say it, and an input size that it fits.
struct Filter {
  Filter(Random& random, Index most_kernel, Index most_dilation) {
    Shape pads(4);
    for (const int axis : {0, 1}) {
      window.kernel[axis] = random.between(1, most_kernel);
      window.stride[axis] = random.between(1, 3);
      window.dilation[axis] = random.between(1, most_dilation);
      window.pad[axis] = pads[axis] = random.between(0, window.kernel[axis] - 1);
      pads[2 + axis] = after[axis] = random.between(0, window.kernel[axis] - 1);
      const Index reach = (window.kernel[axis] - 1) * window.dilation[axis] + 1;
      size[axis] = reach + random.between(0, 9);
      window.output[axis] = (size[axis] + pads[axis] + pads[2 + axis] - reach) / window.stride[axis] + 1;
    }
    attributes = {{"kernel_shape", numbers(window.kernel)},
                  {"strides", numbers(window.stride)},
                  {"dilations", numbers(window.dilation)},
                  {"pads", numbers(pads)}};
  }

  Window window;
  Window::Pair size{};
  Window::Pair after{};
  std::map<std::string, Attribute> attributes;
};

Window same_size(const Array& x, Index kernel) {
  return {{kernel, kernel}, {1, 1}, {1, 1}, {kernel / 2, kernel / 2}, {x.shape[2], x.shape[3]}};
}

Array upsampled(const Array& x) {
  const auto half = [](Index i) { return std::floor(static_cast<double>(i) / 2); };
  return reference::resampling(reference::resampling(x, 2, 2 * x.shape[2], half), 3, 2 * x.shape[3], half);
}

std::string quantized(Graph& graph, const std::string& x, double step, double zero, DataType type) {
  const std::string scale = graph.constant({{}, {step}});
  const std::string point = graph.constant({{}, {zero}}, type);
  return graph.node("DequantizeLinear", {graph.node("QuantizeLinear", {x, scale, point}), scale, point});
}

TEST_P(Engine, ConvolvesDenselyInGroupsAndDepthwise) {
  for_seeds(90, [](Random& random) {
    Filter filter(random, 4, 2);
    const Index kind = random.between(0, 2);
    const Index groups = kind == 0 ? 1 : random.between(2, kind == 1 ? 3 : 80);
    const Index inputs = kind == 2 ? 1 : random.between(1, 20);
    const Index outputs = kind == 2 ? 1 : random.between(1, 90 / groups);
    const Array x = random.array({random.between(1, 2), groups * inputs, filter.size[0], filter.size[1]});
    const Array weights =
        random.array({groups * outputs, inputs, filter.window.kernel[0], filter.window.kernel[1]});
    const Array bias = random.array({groups * outputs});
    filter.attributes["group"] = number(static_cast<double>(groups));
    Graph graph;
    const std::string out =
        graph.node("Conv", {graph.shuffled_input(x, random), graph.constant(weights), graph.constant(bias)},
                   filter.attributes);
    expect(graph, out, reference::convolution(x, weights, bias, groups, filter.window));
  });
}

TEST_P(Engine, EachOfWinogradsTilingsConvolves) {
  for_seeds(36, [](Random& random) {
    const auto tiling = static_cast<Tiling>(random.between(0, 2));
    const Index stride = tiling == Tiling::f4_stride2 ? 2 : 1;
    const Shape half{random.between(1, 2), random.between(1, 20), random.between(2, 9),
                     random.between(2, 14)};
    const Array small = random.array(half);
    const Array large = random.array({half[0], random.between(1, 20), 2 * half[2], 2 * half[3]});
    const Array x = reference::concatenation(upsampled(small), large, 1);
    const Array weights =
        random.array({random.between(0, 3) == 0 ? 70 : random.between(1, 20), x.shape[1], 3, 3});
    const Array bias = random.array({weights.shape[0]});
    Window window{{3, 3}, {stride, stride}, {1, 1}, {random.between(0, 2), random.between(0, 1)}};
    for (const int axis : {0, 1})
      window.output[axis] = (x.shape[2 + axis] + window.pad[axis] + random.between(0, 1) - 3) / stride + 1;

    Builder builder(kernels(), false, 3);
    const std::vector inputs{builder.allocate(small.shape, channels_last),
                             builder.allocate(large.shape, channels_last)};
    const View out = add_winograd(builder,
                                  {{{inputs[0], 2, 2}, {inputs[1]}},
                                   make_constant(DataType::float32, weights.shape, weights.values),
                                   {bias.values.begin(), bias.values.end()},
                                   1,
                                   window},
                                  tiling);
    expect(builder.finish(inputs, {out}), {small, large},
           {reference::convolution(x, weights, bias, 1, window)});
  });
}

TEST_P(Engine, ConvolvesTransposed) {
  for_seeds(40, [](Random& random) {
    Filter filter(random, 4, 1);
    const Index groups = random.between(1, 3);
    const Array x =
        random.array({random.between(1, 2), groups * random.between(1, 9), filter.size[0], filter.size[1]});
    const Array weights =
        random.array({x.shape[1], random.between(1, 9), filter.window.kernel[0], filter.window.kernel[1]});
    const Array bias = random.array({groups * weights.shape[1]});
    Window& window = filter.window;
    const Shape more{random.between(0, window.stride[0] - 1), random.between(0, window.stride[1] - 1)};
    for (const int axis : {0, 1})
      window.output[axis] = (filter.size[axis] - 1) * window.stride[axis] + window.kernel[axis] + more[axis] -
                            window.pad[axis] - filter.after[axis];
    filter.attributes["group"] = number(static_cast<double>(groups));
    filter.attributes["output_padding"] = numbers(more);
    Graph graph;
    const std::string out = graph.node(
        "ConvTranspose", {graph.input(x), graph.constant(weights), graph.constant(bias)}, filter.attributes);
    expect(graph, out, reference::transposed_convolution(x, weights, bias, groups, window));
  });
}

TEST_P(Engine, Pools) {
  for_seeds(40, [](Random& random) {
    const Filter filter(random, 5, 1);
    const bool takes_maximum = random.between(0, 1) == 0;
    const Array x =
        random.array({random.between(1, 2), random.between(1, 70), filter.size[0], filter.size[1]});
    Graph graph;
    const std::string out = graph.node(takes_maximum ? "MaxPool" : "AveragePool",
                                       {graph.shuffled_input(x, random)}, filter.attributes);
    expect(graph, out, reference::pooling(x, filter.window, takes_maximum));
  });
}

TEST_P(Engine, FusesActivationAndResidualAndCopiesNoConcatenationSplitOrUpsampling) {
  Random random(1);
  const Array x = random.array({1, 24, 6, 10});
  const Array small = random.array({1, 5, 3, 5});
  const Array bias = random.array({20});
  const Array first = random.array({20, 24, 1, 1});
  const Array second = random.array({20, 15, 1, 1});
  Graph graph;
  const std::string sums = graph.node("Conv", {graph.input(x), graph.constant(first), graph.constant(bias)});
  const std::string active = graph.node("Mul", {sums, graph.node("Sigmoid", {sums})});
  const std::string halves = graph.node("Split", {active}, {{"axis", number(1)}}, 2);
  const std::string large =
      graph.node("Resize", {graph.input(small), "", graph.constant({{4}, {1, 1, 2, 2}})});
  const std::string joined = graph.node("Concat", {halves + ":1", large}, {{"axis", number(1)}});
  const std::string more = graph.node("Conv", {joined, graph.constant(second), graph.constant(bias)});
  const std::string out = graph.node("Relu", {graph.node("Add", {active, more})});

  const Array plain = reference::convolution(x, first, bias, 1, same_size(x, 1));
  const Array silu = reference::elementwise(Function::silu, plain, plain);
  const Array upper = reference::resampling(silu, 1, 10, [](Index i) { return static_cast<double>(10 + i); });
  const Array later = reference::convolution(reference::concatenation(upper, upsampled(small), 1), second,
                                             bias, 1, same_size(x, 1));
  const Array relu = reference::elementwise(Function::maximum,
                                            reference::elementwise(Function::add, silu, later), {{}, {0}});
  const Program program = program_of(graph, {out});
  EXPECT_THAT(methods_of(program), ElementsAre("direct", "direct"));
  EXPECT_EQ(program.arena_bytes(), 2 * 4 * product_of(relu.shape));
  expect(program, graph.inputs, {relu});
  // What is asked for is stored, also from the middle of a fused chain.
  expect(program_of(graph, {more, out, sums}), graph.inputs, {later, relu, plain});
}

TEST_P(Engine, DoesNotFuseWhatReadsOtherPlacesOfTheSameResult) {
  Random random(2);
  const Array x = random.array({1, 8, 20, 20});
  const Array weights = random.array({20, 8, 1, 1});
  const Array bias = random.array({20});
  const Array sums = reference::convolution(x, weights, bias, 1, same_size(x, 1));
  for (const Axes& axes : {Axes{0, 1, 3, 2}, Axes{0, 3, 2, 1}}) {
    Graph graph;
    const std::string y = graph.node("Conv", {graph.input(x), graph.constant(weights), graph.constant(bias)});
    const std::string out = graph.node("Sub", {y, graph.node("Transpose", {y}, {{"perm", numbers(axes)}})});
    expect(graph, out,
           reference::elementwise(Function::subtract, sums, reference::transposition(sums, axes)));
  }
}

TEST_P(Engine, UsesBuffersAgain) {
  Random random(3);
  Graph graph;
  std::string x = graph.input(random.array({1, 16, 8, 8}));
  for (int layer = 0; layer < 10; ++layer)
    x = graph.node("Conv", {x, graph.constant(random.array({16, 16, 1, 1}))});
  EXPECT_EQ(program_of(graph, {x}).arena_bytes(), 2 * 4 * 16 * 8 * 8);
}

TEST_P(Engine, TakesWinogradOnlyWhereItWins) {
  const auto method = [](Index channels, Index side, double stride) {
    Graph graph;
    const auto zeros = [](const Shape& shape) { return Array{shape, Numbers(product_of(shape))}; };
    const std::string out = graph.node(
        "Conv", {graph.input(zeros({1, channels, side, side})), graph.constant(zeros({64, channels, 3, 3}))},
        {{"pads", {{1, 1, 1, 1}}}, {"strides", {{stride, stride}}}});
    return methods_of(program_of(graph, {out})).at(0);
  };
  EXPECT_EQ(method(64, 40, 1), "Winograd 4x4");
  EXPECT_EQ(method(64, 40, 2), "Winograd, stride 2");
  EXPECT_EQ(method(64, 2, 1), "direct");
  EXPECT_EQ(method(3, 40, 2), "direct");
}

TEST_P(Engine, MultipliesBfloat16OnlyWhenAllowed) {
  if (!kernels().has(Factors::bfloat16)) GTEST_SKIP() << "the processor has no such instruction";
  for_seeds(20, [](Random& random) {
    const Filter filter(random, 2, 2);
    // These fit 8 bits of precision once the input's small excess is rounded away.
    const Array x = random.array({1, 2 * random.between(1, 12), filter.size[0], filter.size[1]}, 100, 0x1p-6);
    const Array weights = random.array(
        {random.between(1, 80), x.shape[1], filter.window.kernel[0], filter.window.kernel[1]}, 100, 0x1p-6);
    const Array bias = random.array({weights.shape[0]});
    Graph graph;
    const std::string nearly =
        graph.input(reference::elementwise(Function::multiply, x, {{}, {1 - 0x1p-11}}));
    const std::string out =
        graph.node("Conv", {nearly, graph.constant(weights), graph.constant(bias)}, filter.attributes);
    EXPECT_EQ(methods_of(program_of(graph, {out})).back(), "direct");
    const Program program = program_of(graph, {out}, true);
    EXPECT_EQ(methods_of(program).back(), "bfloat16");
    expect(program, graph.inputs, {reference::convolution(x, weights, bias, 1, filter.window)});
  });
}

TEST_P(Engine, ConvolvesQuantizedTensorsWith8BitsWhereItCan) {
  for_seeds(40, [](Random& random) {
    Filter filter(random, 3, 2);
    const bool is_signed = random.between(0, 1) == 0;
    const auto zero = static_cast<float>(random.between(0, 255));
    const Index groups = random.between(1, 2);
    const Index inputs = random.between(0, 3) == 0 ? random.between(1, 9) : 4 * random.between(1, 6);
    const Array x = random.array({2, groups * inputs, filter.size[0], filter.size[1]}, 1 << 12, 0x1p-9);
    const Array whole = random.array(
        {groups * random.between(1, 70), inputs, filter.window.kernel[0], filter.window.kernel[1]}, 127, 1);
    const Index outputs = whole.shape[0];
    const Array scales = tabulate({outputs, 1, 1, 1},
                                  [](const Shape& at) { return 0.01 + 0.001 * static_cast<double>(at[0]); });
    const Array bias = random.array({outputs});
    filter.attributes["group"] = number(static_cast<double>(groups));
    Graph graph;
    const std::string rounded = quantized(graph, graph.input(x), 0x1p-5, zero - (is_signed ? 128 : 0),
                                          is_signed ? DataType::int8 : DataType::uint8);
    const std::string weights =
        graph.node("DequantizeLinear",
                   {graph.constant(whole, DataType::int8), graph.constant({{outputs}, scales.values})},
                   {{"axis", number(0)}});
    const Program program =
        program_of(graph, {graph.node("Conv", {rounded, weights, graph.constant(bias)}, filter.attributes)});
    EXPECT_EQ(methods_of(program).back() == "int8", kernels().has(Factors::int8) && inputs % 4 == 0);
    const Array on_grid =
        reference::elementwise(Function::round_to_steps, x, x, {0x1p-5F, -zero, 255 - zero});
    expect(program, graph.inputs,
           {reference::convolution(on_grid, reference::elementwise(Function::multiply, whole, scales), bias,
                                   groups, filter.window)});
  });
}

TEST_P(Engine, KeepsOnlyBytesBetweenQuantizedLayers) {
  if (!kernels().has(Factors::int8)) GTEST_SKIP() << "the processor has no such instruction";
  Random random(4);
  Graph graph;
  Array x = random.array({1, 16, 5, 7});
  const Array bias{{16}, Numbers(16)};
  std::string name = graph.node(
      "Conv", {graph.input(x),
               graph.constant(tabulate({16, 16, 1, 1}, [](const Shape& at) { return at[0] == at[1]; }))});
  for (int layer = 0; layer < 3; ++layer) {
    const Array whole = random.array({16, 16, 1, 1}, 100, 1);
    const std::string weights = graph.node(
        "DequantizeLinear", {graph.constant(whole, DataType::int8), graph.constant({{}, {0x1p-8}})});
    name = graph.node("Conv", {quantized(graph, name, 0x1p-6, 100, DataType::uint8), weights});
    x = reference::convolution(reference::elementwise(Function::round_to_steps, x, x, {0x1p-6F, -100, 155}),
                               reference::elementwise(Function::multiply, whole, {{}, {0x1p-8}}), bias, 1,
                               same_size(x, 1));
  }
  const Program program = program_of(graph, {name});
  EXPECT_THAT(methods_of(program), ElementsAre("direct", "int8", "int8", "int8"));
  EXPECT_LT(program.arena_bytes(), 2 * 4 * product_of(x.shape));
  expect(program, graph.inputs, {x});
}

}  // namespace
}  // namespace inferry::builtin::test
