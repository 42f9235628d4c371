#include "graph/soundness.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "graph/index.h"
#include "graph/types.h"

namespace inferry::graph {
namespace {

constexpr std::int64_t most_axes = 64;

int listed_values(const onnx::TensorProto& constant, DataType type) {
  switch (type) {
    case DataType::float32: return constant.float_data_size();
    case DataType::float64: return constant.double_data_size();
    case DataType::int64: return constant.int64_data_size();
    case DataType::uint32:
    case DataType::uint64: return constant.uint64_data_size();
    default: return constant.int32_data_size();
  }
}

bool has_its_size(const onnx::TensorProto& constant) {
  const auto type = from_onnx_type(constant.data_type());
  if (!type) return true;
  if (!constant.has_raw_data()) {  // Large weights are held apart, so only a scalar must have its value.
    return constant.dims_size() > 0 || listed_values(constant, *type) == 1;
  }
  std::size_t bytes = size_of(*type);
  for (const std::int64_t axis : constant.dims()) bytes *= axis;
  return bytes == constant.raw_data().size();
}

bool has_its_tensors(const onnx::OpSchema& schema, const onnx::InferenceContext& node) {
  const auto inputs = static_cast<int>(node.getNumInputs());
  const auto outputs = static_cast<int>(node.getNumOutputs());
  if (inputs < schema.min_input() || inputs > schema.max_input() || outputs < schema.min_output() ||
      outputs > schema.max_output())
    return false;
  for (int i = 0; i < inputs; ++i) {
    const auto& declared = schema.inputs()[std::min<std::size_t>(i, schema.inputs().size() - 1)];
    if (node.getInputType(i) == nullptr && declared.GetOption() != onnx::OpSchema::Optional) return false;
    if (node.getInputData(i) != nullptr && !has_its_size(*node.getInputData(i))) return false;
  }
  return true;
}

bool has_its_attributes(const onnx::OpSchema& schema, const onnx::InferenceContext& node) {
  const auto is_length = [](std::int64_t value) { return value > 0 && value <= INT32_MAX; };
  return std::ranges::all_of(schema.attributes(), [&](const auto& entry) {
    const std::string& name = entry.first;
    const onnx::AttributeProto* given = node.getAttribute(name);
    if (given == nullptr) return !entry.second.required;
    if (given->type() != entry.second.type) return false;
    if (name == "strides" || name == "dilations" || name == "kernel_shape" || name == "pooled_shape")
      return given->ints_size() > 0 && std::ranges::all_of(given->ints(), is_length);
    if (name == "num_scan_inputs")
      return given->i() > 0 && std::cmp_less_equal(given->i(), node.getNumInputs());
    if (name == "batch_dims") return given->i() == 0 || is_length(given->i());
    return name != "blocksize" || is_length(given->i());
  });
}

/// -1 where it is not known.
int rank_of(const onnx::InferenceContext& node, std::size_t input) {
  const onnx::TypeProto* type = input < node.getNumInputs() ? node.getInputType(input) : nullptr;
  return type != nullptr && type->tensor_type().has_shape() ? type->tensor_type().shape().dim_size() : -1;
}

bool has_its_ranks(const std::string& op, const onnx::InferenceContext& node) {
  const int first = rank_of(node, 0);
  const int second = rank_of(node, op == "QLinearConv" ? 3 : 1);
  const auto is = [](int rank, int wanted) { return rank < 0 || rank == wanted; };
  if (op.find("Conv") != std::string::npos) return first < 0 || is(second, first);
  // The length of a shape becomes the rank of the output, whose axes are then made one by one.
  if (const int shape = op == "Expand" ? 1 : 0;
      (shape == 1 || op == "ConstantOfShape") && rank_of(node, shape) > 0)
    return node.getInputType(shape)->tensor_type().shape().dim(0).dim_value() <= most_axes;
  if (op == "Gemm") return is(first, 2) && is(second, 2);
  if (op == "GRU" || op == "LSTM" || op == "RNN") return is(first, 3);
  if (op == "GatherND" && second > 0) {
    const std::int64_t axes = node.getInputType(1)->tensor_type().shape().dim(second - 1).dim_value();
    return first < 0 || (axes >= 0 && axes <= first);
  }
  if (op != "LayerNormalization") return true;
  const std::int64_t axis = node.getAttribute("axis") != nullptr ? node.getAttribute("axis")->i() : -1;
  return first < 0 || (axis >= -first && axis < first);
}

int least_inputs(const Node& node, int opset) {
  // Opset 18, which an older library does not know, made its input optional.
  if (node.op_type() == "OptionalHasElement") return 0;
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type(), opset, "");
  if (schema != nullptr) return schema->min_input();
  return node.op_type() == "Constant" ? 0 : 1;
}

void check_inputs_of(const google::protobuf::RepeatedPtrField<Node>& nodes, int opset) {
  for (const Node& node : nodes) {
    for (const onnx::AttributeProto& attribute : node.attribute())
      check_inputs_of(attribute.g().node(), opset);
    if (!is_standard(node) || is_custom(node)) continue;
    // Exporters leave out inputs in the middle that older opsets want, such as Resize's region.
    const int least = least_inputs(node, opset);
    const bool may_skip_first = least == 0 || node.op_type() == "Loop" || node.op_type() == "Scan";
    if (node.input_size() >= least && (may_skip_first || !node.input(0).empty())) continue;
    fail("its node \"{}\" lacks an input, of which {} needs {}; export it again", name_of(node),
         node.op_type(), least);
  }
}

int standard_opset(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  const auto found = std::ranges::find_if(imports, [](const onnx::OperatorSetIdProto& one) {
    return one.domain().empty() || one.domain() == "ai.onnx";
  });
  return found == imports.end() ? 0
                                : static_cast<int>(std::clamp<std::int64_t>(found->version(), 0, INT32_MAX));
}

}  // namespace

void check_inputs(const onnx::ModelProto& model) {
  check_inputs_of(model.graph().node(), standard_opset(model.opset_import()));
  for (const onnx::FunctionProto& function : model.functions())
    check_inputs_of(function.node(), standard_opset(function.opset_import()));
}

bool is_sound(const onnx::OpSchema& schema, const onnx::InferenceContext& node) {
  return has_its_tensors(schema, node) && has_its_attributes(schema, node) &&
         has_its_ranks(schema.Name(), node);
}

}  // namespace inferry::graph
