#include "graph/mixed_precision.h"

#include <fmt/format.h>

#include <cmath>

#include "graph/index.h"
#include "io/files.h"
#include "support/support.h"

namespace inferry::graph {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// `body` computes y from x, with the weights w and a constant k.
std::string model_to_halve(const std::string& body, double k = 2) {
  return test::onnx_from(fmt::format(
      "g (float[1,2] x) => (float[1,2] y) <float[2,2] w = {{0.5, 0.25, -1.0, 3.0}}, float k = {{{:#.12f}}}, "
      "int8 z = {{0}}> {{ {} }}",
      k, body));
}

onnx::ModelProto proto_of(const std::string& bytes) {
  onnx::ModelProto model;
  EXPECT_TRUE(model.ParseFromString(bytes));
  return model;
}

/// What the nodes that compute in half were first to give.
std::vector<std::string> halved_in(const std::string& model, Precision precision = Precision::float16) {
  std::vector<std::string> names;
  const onnx::ModelProto converted = proto_of(to_mixed_precision(model, precision));
  for (const Node& node : converted.graph().node()) {
    if (node.op_type() != "Cast" && node.output(0).ends_with("__half"))
      names.push_back(node.output(0).substr(0, node.output(0).find("__")));
  }
  return names;
}

/// `middle` computes b from a, between two products.
std::vector<std::string> halved_around(const std::string& middle, double k = 2) {
  return halved_in(model_to_halve("a = MatMul(x, w) " + middle + " y = MatMul(b, w)", k));
}

TEST(MixedPrecision, ProductsAndWhatLiesBetweenThemAreHalvedAndTheTailIsNot) {
  const std::string model = model_to_halve("a = MatMul(x, w) b = Mul(a, k) c = MatMul(b, w) y = Mul(c, k)");
  EXPECT_THAT(halved_in(model), ElementsAre("a", "b", "c"));
  const onnx::ModelProto converted = proto_of(to_mixed_precision(model, Precision::float16));
  EXPECT_EQ(std::ranges::count(converted.graph().node(), "Cast", &Node::op_type), 2);
  EXPECT_EQ(converted.graph().input(0).DebugString(), proto_of(model).graph().input(0).DebugString());
  EXPECT_EQ(converted.graph().output(0).DebugString(), proto_of(model).graph().output(0).DebugString());
  const Index index(converted.graph());
  EXPECT_THAT(index.numbers("w__half"), ElementsAre(0.5, 0.25, -1, 3));
  EXPECT_EQ(index.constant("w"), nullptr);
  EXPECT_THAT(index.numbers("k"), ElementsAre(2));
}

TEST(MixedPrecision, WhatCouldOverflowOrVanishStaysInFloat32) {
  for (const char* middle : {"b = Exp(a)", "b = Mul(a, a)", "b = Sqrt(a)", "b = Div(k, a)", "b = Add(a, x)"})
    EXPECT_THAT(halved_around(middle), ElementsAre("a", "y")) << middle;
  for (const double k : {1e5, 1e-7})
    EXPECT_THAT(halved_around("b = Mul(a, k)", k), ElementsAre("a", "y")) << k;
  EXPECT_THAT(halved_around("b = Div(a, k)"), ElementsAre("a", "b", "y"));
}

TEST(MixedPrecision, BoxesAndPositionsStayInFloat32) {
  EXPECT_THAT(halved_in(model_to_halve("a = MatMul(x, w) b = Neg(a) c = Softmax(b) y = MatMul(c, w)")),
              ElementsAre("a"));
  EXPECT_THAT(halved_around("c = Mul(a, k) b = Floor(c)"), ElementsAre("a", "y"));
}

TEST(MixedPrecision, CustomNodesAndSubgraphsGetFloat32) {
  for (const char* middle :
       {"b = ai.inferry.InferryOp(a)",
        "c = Cast<to = 9>(z) b = If(c) <then_branch = t () => (float[1,2] u) { u = MatMul(a, w) }, "
        "else_branch = e () => (float[1,2] v) { v = Identity(x) }>"}) {
    const std::string model = model_to_halve(fmt::format("a = MatMul(x, w) {} y = MatMul(b, w)", middle));
    const onnx::ModelProto converted = proto_of(to_mixed_precision(model, Precision::float16));
    const Index index(converted.graph());
    const onnx::ModelProto original = proto_of(model);
    EXPECT_EQ(index.producer("b")->DebugString(), Index(original.graph()).producer("b")->DebugString());
    EXPECT_EQ(find_attribute(*index.producer("a"), "to")->i(), onnx::TensorProto::FLOAT);
    EXPECT_EQ(index.constant("w") != nullptr, index.producer("b")->op_type() == "If");
  }
}

TEST(MixedPrecision, QuantizedProductsAreLeftAlone) {
  const std::string quantized =
      model_to_halve("q = QuantizeLinear(x, k, z) d = DequantizeLinear(q, k, z) y = MatMul(d, w)");
  EXPECT_EQ(to_mixed_precision(quantized, Precision::float16), quantized);
  EXPECT_THAT(halved_around("q = QuantizeLinear(a, k, z) b = DequantizeLinear(q, k, z)"), ElementsAre("a"));
}

TEST(MixedPrecision, AWeightInASideFileStaysThereBehindACast) {
  onnx::ModelProto model = proto_of(model_to_halve("y = MatMul(x, w)"));
  onnx::TensorProto& weight = *model.mutable_graph()->mutable_initializer(0);
  weight.clear_float_data();
  weight.set_data_location(onnx::TensorProto::EXTERNAL);
  const onnx::ModelProto converted =
      proto_of(to_mixed_precision(model.SerializeAsString(), Precision::float16));
  const Index index(converted.graph());
  EXPECT_EQ(index.constant("w")->DebugString(), weight.DebugString());
  EXPECT_EQ(index.producer("w__half")->op_type(), "Cast");
}

TEST(MixedPrecision, Bfloat16HoldsMoreAndOtherPrecisionsChangeNothing) {
  const std::string model = model_to_halve("a = MatMul(x, w) b = Mul(a, k) y = MatMul(b, w)", 100000);
  EXPECT_THAT(halved_in(model, Precision::bfloat16), ElementsAre("a", "b", "y"));
  const onnx::ModelProto converted = proto_of(to_mixed_precision(model, Precision::bfloat16));
  EXPECT_EQ(Index(converted.graph()).constant("k__half")->raw_data(), "\xC3\x47");  // 99840
  EXPECT_THAT(halved_in(model, Precision::float32), IsEmpty());
  const std::string half = to_mixed_precision(model, Precision::float16);
  EXPECT_EQ(to_mixed_precision(half, Precision::float16), half);
}

/// Those that are sure in one must be in the other.
void expect_same_in_half(const std::vector<Detection>& wanted, const std::vector<Detection>& found) {
  int compared = 0;
  for (const Detection& one : wanted) {
    if (one.score < 0.5F) continue;
    const auto is_it = [&](const Detection& other) {
      return other.class_id == one.class_id && std::abs(other.score - one.score) < 0.02F &&
             std::max({std::abs(other.box.x1 - one.box.x1), std::abs(other.box.y1 - one.box.y1),
                       std::abs(other.box.x2 - one.box.x2), std::abs(other.box.y2 - one.box.y2)}) < 2;
    };
    EXPECT_TRUE(std::ranges::any_of(found, is_it)) << one.label << " of " << one.score;
    ++compared;
  }
  EXPECT_GE(compared, 2);
}

TEST(MixedPrecision, RealDetectorsFindTheSameOnOnnxRuntime) {
  const fs::path data = fs::canonical("/proc/self/exe").parent_path() / "../../../shared/data";
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "ONNX Runtime is not instrumented";
#endif
  if (!fs::is_directory(data)) GTEST_SKIP() << "the real models in ../shared/data are absent";
  for (const char* name : {"yolo11n_320.onnx", "yolox_nano.onnx", "families/deimv2_atto.onnx"}) {
    SCOPED_TRACE(name);
    const auto found_by = [&](const std::string& bytes) {
      const Model model(ModelBytes{std::as_bytes(std::span(bytes))},
                        {.runtimes = {"onnxruntime"}, .strict = true, .as_exported = true});
      return model.predict(data / "images/bus.jpg").detections;
    };
    const std::string original = read_file(data / "models" / name);
    const std::string half = to_mixed_precision(original, Precision::float16);
    EXPECT_LT(half.size(), original.size() * 6 / 10);
    expect_same_in_half(found_by(original), found_by(half));
  }
}

}  // namespace
}  // namespace inferry::graph
