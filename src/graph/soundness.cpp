#include "graph/soundness.h"

#include <algorithm>

namespace inferry::graph {
namespace {

bool has_its_tensors(const onnx::OpSchema& schema, const onnx::InferenceContext& node) {
  const auto inputs = static_cast<int>(node.getNumInputs());
  const auto outputs = static_cast<int>(node.getNumOutputs());
  if (inputs < schema.min_input() || inputs > schema.max_input() || outputs < schema.min_output() ||
      outputs > schema.max_output())
    return false;
  for (int i = 0; i < inputs; ++i) {
    const auto& declared = schema.inputs()[std::min<std::size_t>(i, schema.inputs().size() - 1)];
    if (node.getInputType(i) == nullptr && declared.GetOption() != onnx::OpSchema::Optional) return false;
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
    if (name == "strides" || name == "dilations" || name == "kernel_shape")
      return std::ranges::all_of(given->ints(), is_length);
    return name != "blocksize" || is_length(given->i());
  });
}

/// -1 where it is not known.
int rank_of(const onnx::InferenceContext& node, std::size_t input) {
  const onnx::TypeProto* type = input < node.getNumInputs() ? node.getInputType(input) : nullptr;
  return type != nullptr && type->tensor_type().has_shape() ? type->tensor_type().shape().dim_size() : -1;
}

bool has_its_ranks(const std::string& op, const onnx::InferenceContext& node) {
  if (op.find("Conv") == std::string::npos) return true;
  const int picture = rank_of(node, 0);
  const int weights = rank_of(node, op == "QLinearConv" ? 3 : 1);
  return picture < 0 || weights < 0 || picture == weights;
}

}  // namespace

bool is_sound(const onnx::OpSchema& schema, const onnx::InferenceContext& node) {
  return has_its_tensors(schema, node) && has_its_attributes(schema, node) &&
         has_its_ranks(schema.Name(), node);
}

}  // namespace inferry::graph
