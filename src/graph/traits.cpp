#include "graph/traits.h"

#include <algorithm>

#include "graph/index.h"

namespace inferry::graph {
namespace {

constexpr std::size_t max_steps = 512;

std::vector<std::string> origins_of(const Operation& output) {
  std::vector<std::string> origins;
  std::vector<const Operation*> pending{&output};
  for (std::size_t steps = 0; !pending.empty() && steps < max_steps; ++steps) {
    const Operation& last = pending.back()->source();
    pending.pop_back();
    if (last.op == "Concat") {
      pending.insert(pending.end(), last.inputs.rbegin(), last.inputs.rend());
    } else {
      origins.push_back(last.inputs.empty() || last.op.starts_with("Constant") ? "Constant" : last.op);
    }
  }
  return origins;
}

std::optional<float> step_of(const Operation& output) {
  for (const Operation* at = &output; at->moves_values(); at = at->inputs[0]) {
    if (!at->op.ends_with("uantizeLinear")) continue;
    const std::vector<double>& scales = at->input(1).numbers;
    return scales.size() == 1 ? std::optional(static_cast<float>(scales[0])) : std::nullopt;
  }
  return std::nullopt;
}

std::set<std::string> ops_of(const onnx::GraphProto& graph) {
  std::set<std::string> ops;
  for (std::vector pending{&graph}; !pending.empty();) {
    const onnx::GraphProto* next = pending.back();
    pending.pop_back();
    for (const Node& node : next->node()) {
      ops.insert(node.op_type());
      for (const auto& attribute : node.attribute()) {
        if (attribute.has_g()) pending.push_back(&attribute.g());
      }
    }
  }
  return ops;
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
  Traits traits;
  traits.dataflow = std::make_shared<Dataflow>(graph);
  for (const auto& output : proto.output()) {
    const Operation* last = traits.dataflow->find(output.name());
    if (last == nullptr) continue;
    traits.origins[output.name()] = origins_of(*last);
    if (const auto step = step_of(*last)) traits.steps[output.name()] = *step;
  }
  traits.ops = ops_of(proto);
  traits.embeds_patches = embeds_patches(proto);
  traits.has_float16 = has_float16(proto);
  return traits;
}

}  // namespace inferry::graph
