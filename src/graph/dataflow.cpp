#include "graph/dataflow.h"

#include <algorithm>
#include <set>

#include "graph/index.h"

namespace inferry::graph {
namespace {

std::map<std::string, std::vector<double>> numeric_attributes(const Node& node) {
  std::map<std::string, std::vector<double>> attributes;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    std::vector<double> values(attribute.ints().begin(), attribute.ints().end());
    values.insert(values.end(), attribute.floats().begin(), attribute.floats().end());
    if (attribute.has_i()) values.push_back(static_cast<double>(attribute.i()));
    if (attribute.has_f()) values.push_back(attribute.f());
    if (!values.empty()) attributes[attribute.name()] = std::move(values);
  }
  return attributes;
}

/// Each after those that it reads, which a file need not have them in. Nodes on a cycle come last.
std::vector<const Node*> in_order(const onnx::GraphProto& graph, const Index& index) {
  std::vector<const Node*> order;
  std::unordered_map<const Node*, std::size_t> waits_for;
  std::unordered_map<const Node*, std::vector<const Node*>> readers;
  for (const Node& node : graph.node()) {
    for (const std::string& name : node.input()) {
      const Node* producer = name.empty() ? nullptr : index.producer(name);
      if (producer == nullptr) continue;
      readers[producer].push_back(&node);
      ++waits_for[&node];
    }
    if (waits_for[&node] == 0) order.push_back(&node);
  }
  for (std::size_t i = 0; i < order.size(); ++i) {
    for (const Node* reader : readers[order[i]]) {
      if (--waits_for[reader] == 0) order.push_back(reader);
    }
  }
  for (const Node& node : graph.node()) {
    if (waits_for[&node] > 0) order.push_back(&node);
  }
  return order;
}

void read_constant(const Index& index, const std::string& tensor, Operation& constant) {
  const onnx::TensorProto* proto = index.constant(tensor);
  if (proto == nullptr) {  // Such as `value_float`.
    if (!constant.attributes.empty()) constant.numbers = constant.attributes.begin()->second;
    return;
  }
  constant.shape.assign(proto->dims().begin(), proto->dims().end());
  double count = 1;
  for (const std::int64_t axis : constant.shape) count *= static_cast<double>(axis);
  if (count <= 256) constant.numbers = index.numbers(tensor);
}

/// Dynamic quantization spells DequantizeLinear as a Cast and a Mul. The scale comes from the layer's input,
/// and is left out, so that `tail` does not go round the layer.
void name_dequantization(Operation& operation, std::vector<Operation*>& inputs) {
  if (operation.op != "Mul" || inputs.size() != 2 || inputs[0]->op != "Cast") return;
  const std::string& layer = inputs[0]->input(0).op;
  const auto is_dynamic = [](const Operation* one) { return one->op == "DynamicQuantizeLinear"; };
  if ((layer != "ConvInteger" && layer != "MatMulInteger") ||
      std::ranges::none_of(inputs[1]->inputs, is_dynamic))
    return;
  operation.op = "DequantizeLinear";
  inputs.pop_back();
}

}  // namespace

const Operation& Operation::input(std::size_t index) const {
  static const Operation absent;
  return index < inputs.size() ? *inputs[index] : absent;
}

bool Operation::moves_values() const {
  static const std::set<std::string_view> ops{
      "Cast",      "DequantizeLinear", "Expand",         "Flatten", "Gather", "GatherElements", "GatherND",
      "Identity",  "Reshape",          "QuantizeLinear", "Slice",   "Split",  "Squeeze",        "Tile",
      "Transpose", "Unsqueeze"};
  return ops.contains(op) && !inputs.empty();
}

bool Operation::has_weights() const {
  static const std::set<std::string_view> ops{"Conv",  "ConvInteger", "ConvTranspose",
                                              "Gemm",  "MatMul",      "MatMulInteger",
                                              "QGemm", "QLinearConv", "QLinearMatMul"};
  return ops.contains(op);
}

const Operation& Operation::source() const {
  const Operation* found = this;
  while (found->moves_values()) found = found->inputs[0];
  return *found;
}

std::vector<const Operation*> Operation::tail() const {
  std::vector<const Operation*> found{this};
  std::unordered_set<const Operation*> seen{this};
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i]->has_weights() || found[i]->op == "Shape") continue;  // A shape brings no values.
    for (const Operation* input : found[i]->inputs) {
      if (seen.insert(input).second) found.push_back(input);
    }
  }
  return found;
}

bool Operation::ends_with(std::string_view name) const {
  return std::ranges::count(tail(), name, &Operation::op) > 0;
}

Dataflow::Dataflow(const Graph& graph) {
  const onnx::GraphProto& proto = graph.proto().graph();
  const Index index(proto);
  Operation* const absent = &operations_.emplace_back();
  const auto add = [&](const std::string& tensor, const char* op) -> Operation& {
    return *(by_tensor_[tensor] = &operations_.emplace_back(Operation{op}));
  };
  for (const auto& input : proto.input()) add(input.name(), "Input");
  for (const auto& weight : proto.initializer())
    read_constant(index, weight.name(), add(weight.name(), "Constant"));
  for (const Node* next : in_order(proto, index)) {
    const Node& node = *next;
    Operation& operation =
        operations_.emplace_back(Operation{.op = node.op_type(), .attributes = numeric_attributes(node)});
    std::vector<Operation*> inputs;
    for (const std::string& name : node.input()) {
      const auto found = by_tensor_.find(name);
      inputs.push_back(name.empty() || found == by_tensor_.end() ? absent : found->second);
    }
    name_dequantization(operation, inputs);
    for (Operation* input : inputs) {
      operation.inputs.push_back(input);
      input->users.push_back(&operation);
    }
    for (const std::string& name : node.output()) by_tensor_[name] = &operation;
    if (operation.op == "Constant" && node.output_size() > 0) read_constant(index, node.output(0), operation);
  }
}

const Operation* Dataflow::find(const std::string& tensor) const {
  const auto found = by_tensor_.find(tensor);
  return found == by_tensor_.end() ? nullptr : found->second;
}

}  // namespace inferry::graph
