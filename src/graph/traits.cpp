#include "graph/traits.h"

#include <algorithm>

#include "graph/index.h"

namespace inferry::graph {
namespace {

constexpr std::size_t max_steps = 512;

bool only_moves_values(const Node& node) {
  static const std::set<std::string_view> ops{
      "Cast",      "DequantizeLinear", "Expand",         "Flatten", "Gather", "GatherElements", "GatherND",
      "Identity",  "Reshape",          "QuantizeLinear", "Slice",   "Split",  "Squeeze",        "Tile",
      "Transpose", "Unsqueeze"};
  return ops.contains(node.op_type()) && node.input_size() > 0;
}

std::vector<std::string> origins_of(const Index& index, const std::string& output) {
  std::vector<std::string> origins;
  std::vector<std::string> pending{output};
  for (std::size_t steps = 0; !pending.empty() && steps < max_steps; ++steps) {
    const Node* node = index.producer(pending.back());
    pending.pop_back();
    if (node == nullptr || node->op_type().starts_with("Constant")) {
      origins.emplace_back("Constant");
    } else if (node->op_type() == "Concat") {
      pending.insert(pending.end(), node->input().rbegin(), node->input().rend());
    } else if (only_moves_values(*node)) {
      pending.push_back(node->input(0));
    } else {
      origins.push_back(node->op_type());
    }
  }
  return origins;
}

std::optional<float> step_of(const Index& index, const std::string& output) {
  const Node* node = index.producer(output);
  for (std::size_t steps = 0; node != nullptr && only_moves_values(*node) && steps < max_steps; ++steps) {
    if (node->op_type().ends_with("uantizeLinear") && node->input_size() > 1) {
      const std::vector<double> scales = index.numbers(node->input(1));
      return scales.size() == 1 ? std::optional(static_cast<float>(scales[0])) : std::nullopt;
    }
    node = index.producer(node->input(0));
  }
  return std::nullopt;
}

bool embeds_patches(const onnx::GraphProto& graph) {
  const auto first = std::ranges::find(graph.node(), "Conv", &Node::op_type);
  const auto* strides = first == graph.node().end() ? nullptr : find_attribute(*first, "strides");
  return strides != nullptr && strides->ints_size() > 0 && strides->ints(0) >= 8;
}

bool has_float16(const onnx::GraphProto& graph) {
  const auto casts_to_it = [](const Node& node) {
    const auto* to = node.op_type() == "Cast" ? find_attribute(node, "to") : nullptr;
    return to != nullptr && to->i() == onnx::TensorProto::FLOAT16;
  };
  return std::ranges::any_of(graph.node(), casts_to_it) ||
         std::ranges::count(graph.initializer(), onnx::TensorProto::FLOAT16, &onnx::TensorProto::data_type) >
             0;
}

}  // namespace

Traits traits_of(const Graph& graph) {
  const onnx::GraphProto& proto = graph.proto().graph();
  const Index index(proto);
  Traits traits;
  for (const auto& output : proto.output()) {
    traits.origins[output.name()] = origins_of(index, output.name());
    if (const auto step = step_of(index, output.name())) traits.steps[output.name()] = *step;
  }
  for (const Node& node : proto.node()) traits.ops.insert(node.op_type());
  traits.embeds_patches = embeds_patches(proto);
  traits.has_float16 = has_float16(proto);
  return traits;
}

}  // namespace inferry::graph
