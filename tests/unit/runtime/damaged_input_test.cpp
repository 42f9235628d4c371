// Inputs that once crashed a parser or the graph rewriter. tests/fuzz looks for more.
#include <onnx/onnx_pb.h>

#include "config/documents/json_or_yaml.h"
#include "graph/edit.h"
#include "graph/ops/record.h"
#include "graph/ops/rewrite.h"
#include "graph/specialise.h"
#include "io/zip.h"
#include "runtime/model_files/engine_file.h"
#include "support/support.h"

namespace inferry::test {
namespace {

using graph::Graph;
using testing::HasSubstr;

const graph::OpRegistry registry({}, {});

std::vector<graph::BoundOp> bind(Graph& model) {
  return graph::bind_ops(model, registry, [](const inferry_op&) { return false; });
}

onnx::NodeProto& node_of(Graph& model, int index) {
  return *model.proto().mutable_graph()->mutable_node(index);
}

TEST(JsonDepth, CountsNoBracketInAText) {
  const auto nested = [](int depth, const char* middle) {
    return std::string(depth, '[') + middle + std::string(depth, ']');
  };
  EXPECT_FALSE(is_too_deep(nested(deepest_document, R"("[\"[{")")));
  EXPECT_TRUE(is_too_deep(nested(deepest_document, R"("]\\", {})")));
}

TEST(DamagedEngine, HasNoFractionsForWholeNumbers) {
  const std::string archive = make_zip({{"manifest.json", R"({"ferry": 1e300, "models": []})"}});
  EXPECT_THAT(error_of([&] { runtime::read_engine(archive, "", {}); }), HasSubstr("damaged"));
}

TEST(DamagedRecord, CannotOverflowTheStack) {
  // Lists of one, lists of open length, and texts of open length.
  for (const char opening : {'\x81', '\x9F', '\x7F'}) {
    EXPECT_THAT(error_of([&] { graph::read_record(std::string(1'000'000, opening), registry); }),
                HasSubstr("nested too deeply"));
  }
}

TEST(DamagedGraph, HasNoQuantizationWithAnImpossibleZero) {
  const Graph model(onnx_from(R"(g (int8[1] x) => (float[1] y) <float s = {1}, int64 z = {9000000000}> {
    y = DequantizeLinear(x, s, z) })"),
                    {});
  EXPECT_FALSE(model.inputs()[0].quantization);
}

TEST(DamagedGraph, GetsNoMemoryForAWeightThatItOnlyClaims) {
  Graph model(onnx_from("g (float[1] x) => (float[1] y) <float[1] w = {1}> { y = Add(x, w) }"), {});
  for (const std::int64_t length : {2'000'000'000, -1}) {
    model.proto().mutable_graph()->mutable_initializer(0)->set_dims(0, length);
    EXPECT_THAT(error_of([&] { model.weight("w"); }), HasSubstr("does not have the size"));
  }
}

TEST(DamagedGraph, MayHaveNodesWithoutOutputs) {
  Graph model(onnx_from(R"(g (float[1,1,32,32] x) => (float[1,1,16] y) <int64[3] to = {1, 1, 16}> {
    c = Conv(x, x)
    q = QuantizeLinear(c, x)
    r = Reshape(c, to)
    y = Reshape(c, to) })"),
              {});
  node_of(model, 1).clear_output();
  node_of(model, 2).clear_output();
  EXPECT_THAT(graph::head_maps(model), testing::ElementsAre("c"));
  EXPECT_THAT(error_of([&] { graph::select_outputs(model, {"layer_q"}); }), HasSubstr("has no output"));
  graph::resize_constants(model, {32, 32}, {64, 32});
  EXPECT_THAT(model.weight("y/shape").value().to_floats(), testing::ElementsAre(1, 1, 32));
}

TEST(DamagedGraph, CannotForgeAWrapperOp) {
  Graph model(onnx_from("g (float[1] x) => (float[1] y) { y = ai.inferry.HSwish(x) }"), {});
  EXPECT_THAT(error_of([&] { bind(model); }), HasSubstr("give the original model"));
}

TEST(DamagedGraph, GetsTheStandardOpsetThatItsLoweringsNeed) {
  Graph model(onnx_from("g (float[1] x) => (float[1] y) { y = my.HSwish(x) }"), {});
  model.proto().mutable_opset_import(0)->set_domain("my");
  graph::bind_ops(model, registry, [](const inferry_op&) { return true; });
  ASSERT_EQ(model.proto().opset_import_size(), 1);
  EXPECT_EQ(model.proto().opset_import(0).domain(), "");
  EXPECT_GE(model.proto().opset_import(0).version(), 11);
}

/// The shape that a custom node is told of, when it reads what `node` gives. The constants are damaged.
Shape shape_after(const std::string& node) {
  Graph model(
      onnx_from(R"(g (float[1,1,4,4] x, float[1,1,1,1] w, float[1] v, int64[9000] axes) => (float[1] y)
    <int64[1] to = {16}, int64 none = {1}> { t = )" +
                node + "\n y = HSwish(t) }"),
      {});
  model.proto().mutable_opset_import(0)->set_version(17);
  model.proto().mutable_graph()->mutable_initializer(0)->set_raw_data("too long for one number");
  model.proto().mutable_graph()->mutable_initializer(1)->clear_int64_data();
  return bind(model).at(0).node->inputs[0].shape;
}

TEST(DamagedGraph, LeavesShapesUnknownWhereOnnxsRulesWouldCrash) {
  EXPECT_EQ(shape_after("Conv<strides = [2, 2]>(x, w)"), (Shape{1, 1, 2, 2}));
  for (const char* node :
       {"Conv<strides = [0, 0]>(x, w)", "Conv(x, v)", "MaxPool(x)", "Conv(x, unknown)", "LSTM(v, w, w)",
        "LayerNormalization<axis = -5>(x, w)", "MaxUnpool<kernel_shape = [1, 1]>(x, to)",
        "GatherND<batch_dims = -9>(x, to)", "Reshape(x, to)", "Range(none, none, none)", "Expand(x, axes)",
        "ConstantOfShape(axes)",
        "Scan<num_scan_inputs = 1099511627776, body = b (float i) => (float o) { o = Relu(i) }>(v)"})
    EXPECT_EQ(shape_after(node), Shape{dynamic}) << node;
}

TEST(DamagedGraph, DoesNotTakeANamelessWeightForAnInputThatIsLeftOut) {
  Graph model(onnx_from("g (float[1] x) => (float[1] y) <int8 z = {3}> { y = Relu(x) }"), {});
  model.proto().mutable_graph()->mutable_initializer(0)->clear_name();
  EXPECT_FALSE(model.weight(""));
}

TEST(DamagedGraph, KeepsTypesPastANodeThatReadsWhatIsUnknown) {
  Graph model(onnx_from("g (float16[4] x) => (float16[4] y) { t = Reshape(x, unknown) y = HSwish(t) }"), {});
  EXPECT_EQ(bind(model).at(0).node->inputs[0].type, DataType::float16);
}

}  // namespace
}  // namespace inferry::test
