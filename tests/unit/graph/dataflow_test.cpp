#include "graph/dataflow.h"

#include <fmt/format.h>

#include "graph/input_range.h"
#include "support/support.h"

namespace inferry::graph {
namespace {

/// `body` computes y from x and the constants a and b.
Dataflow dataflow_of(const std::string& body, double a = 1, double b = 0) {
  const std::string constants = fmt::format("<float a = {{{:#f}}}, float b = {{{:#f}}}>", a, b);
  return Dataflow(Graph(
      test::onnx_from("g (float[1,3,8,8] x) => (float[1,3,8,8] y) " + constants + "{" + body + "}"), {}));
}

TEST(Dataflow, TheTailEndsAtWeightsWhateverTheOrderOfNodes) {
  const Dataflow flow = dataflow_of("y = Identity(s) s = Sigmoid(c) c = Conv(r, a) r = Relu(x)");
  const Operation& output = *flow.find("y");
  EXPECT_EQ(output.source().op, "Sigmoid");
  EXPECT_TRUE(output.ends_with("Conv"));
  EXPECT_FALSE(output.ends_with("Relu"));
  EXPECT_EQ(flow.find("c")->input(1).numbers, std::vector{1.0});
  EXPECT_EQ(flow.find("c")->input(2).op, "");
}

TEST(Dataflow, ACycleIsCut) {
  EXPECT_EQ(dataflow_of("y = Identity(z) z = Identity(y)").find("z")->source().op, "");
}

TEST(Dataflow, ADynamicallyQuantizedLayerEndsTheTail) {
  const Dataflow flow = dataflow_of(
      "r = Relu(x) q, s, z = DynamicQuantizeLinear(r) scale = Mul(s, a) c = ConvInteger(q, a, z) "
      "f = Cast<to = 1>(c) y = Mul(f, scale)");
  EXPECT_EQ(flow.find("y")->source().op, "ConvInteger");
  EXPECT_FALSE(flow.find("y")->ends_with("Relu"));
}

TEST(InputRange, FollowsFromTheFirstSteps) {
  const auto white = [](const std::string& body, double a, double b = 0) {
    return white_level_of(*dataflow_of(body, a, b).find("x"));
  };
  EXPECT_EQ(white("y = Mul(a, x)", 1.0 / 255), 255);
  EXPECT_EQ(white("t = Transpose(x) y = Div(t, a)", 127.5), 255);
  EXPECT_EQ(white("y = Sub(x, a)", 117), 255);
  EXPECT_EQ(white("c = Sub(x, b) y = Div(c, a)", 0.226, 0.45), 1);
  EXPECT_EQ(white("y = Mul(x, a)", 255), 1);
  EXPECT_EQ(white("c = Mul(x, a) y = Add(c, b)", 127.5, 127.5), std::nullopt);
  EXPECT_EQ(white("y = Mul(x, a)", 2), std::nullopt);
  EXPECT_EQ(white("r = Relu(x) y = Div(r, a)", 255), std::nullopt);
  EXPECT_EQ(white("y = Div(a, x)", 255), std::nullopt);
  EXPECT_EQ(white("k = Reciprocal(a) y = Mul(x, k)", 255), 255);
  EXPECT_EQ(white("k = Div(b, a) y = Mul(x, k)", 255, 1), 255);
  EXPECT_EQ(white("c = Clip(x, b, a) y = Div(c, a)", 255), 255);
  EXPECT_EQ(white("r, g, l = Split<axis = 1>(x) c = Concat<axis = 1>(l, g, r) y = Sub(c, a)", 117), 255);
  const std::string apart =
      "r, g = Split<axis = 2>(x) u = Sub(r, a) v = Sub(g, b) y = Concat<axis = 2>(u, v)";
  EXPECT_EQ(white(apart, 104, 123), 255);
  EXPECT_EQ(white(apart, 0.03, 0.42), std::nullopt);  // As torchvision's GoogLeNet begins.
}

}  // namespace
}  // namespace inferry::graph
