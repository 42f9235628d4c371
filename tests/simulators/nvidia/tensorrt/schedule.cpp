#include "schedule.h"

#include <set>

#include "plugins.h"

namespace inferry::simulator::trt {
namespace {

/// With those that its subgraphs take from outside.
void add_names_read(const Node& node, std::set<std::string>& names) {
  names.insert(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    for (const Node& inner : attribute.g().node()) add_names_read(inner, names);
  }
}

/// The nodes from `first` to before `end` as a model of their own.
onnx::ModelProto cut_out(const onnx::ModelProto& plan, int first, int end, const Tensors& known) {
  const onnx::GraphProto& whole = plan.graph();
  onnx::ModelProto part;
  part.set_ir_version(plan.ir_version());
  for (const onnx::OperatorSetIdProto& opset : plan.opset_import()) {
    if (opset.domain().empty() || opset.domain() == "ai.onnx") *part.add_opset_import() = opset;
  }
  onnx::GraphProto& graph = *part.mutable_graph();
  graph.set_name("layers");
  std::set<std::string> read;
  std::set<std::string> read_later;
  for (int i = first; i < whole.node_size(); ++i) add_names_read(whole.node(i), i < end ? read : read_later);
  for (const onnx::ValueInfoProto& output : whole.output()) read_later.insert(output.name());
  for (int i = first; i < end; ++i) {
    *graph.add_node() = whole.node(i);
    for (const std::string& name : whole.node(i).output()) {
      if (!name.empty() && read_later.contains(name)) graph.add_output()->set_name(name);
    }
  }
  for (const onnx::TensorProto& weight : whole.initializer()) {
    if (read.contains(weight.name())) *graph.add_initializer() = weight;
  }
  for (const auto& [name, info] : known) {
    if (read.contains(name) || name == known.begin()->first) declare(*graph.add_input(), info);
  }
  return part;
}

}  // namespace

Schedule::Schedule(const onnx::ModelProto& plan, Tensors inputs) : tensors(std::move(inputs)) {
  const auto& nodes = plan.graph().node();
  for (int first = 0, end = 0; first < nodes.size(); first = ++end) {
    while (end < nodes.size() && nodes[end].domain() != plugin_domain) ++end;
    if (const onnx::ModelProto part = cut_out(plan, first, end, tensors); part.graph().output_size() > 0) {
      steps.push_back({first, started(ModelFile{{}, part.SerializeAsString()}.open({}))});
      for (const Tensor& output : steps.back().session->outputs())
        tensors[output.name] = {output.name, output.type, output.shape};
    }
    if (end == nodes.size()) return;
    if (!is_built(nodes[end])) {
      unbuilt = end;
      return;
    }
    steps.push_back({end});
    for (const TensorInfo& output : plugin_outputs(nodes[end], tensors)) tensors[output.name] = output;
  }
}

bool has_late_shapes(const onnx::GraphProto& graph) {
  return std::ranges::any_of(graph.node(), [](const Node& node) {
    return node.op_type() == "NonZero" || node.op_type() == "NonMaxSuppression";
  });
}

}  // namespace inferry::simulator::trt
