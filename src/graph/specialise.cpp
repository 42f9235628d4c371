#include "graph/specialise.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.h"
#include "graph/edit.h"
#include "graph/index.h"
#include "graph/inference.h"

namespace inferry::graph {
namespace {

bool is_one_of(const Node* node, std::initializer_list<std::string_view> types) {
  return node != nullptr && node->input_size() > 0 && node->output_size() > 0 &&
         std::ranges::count(types, node->op_type()) > 0;
}

/// YOLOv8 takes the mean of a softmax over distances with a convolution, which belongs to the tail.
bool is_head_convolution(const Index& index, const Node& node) {
  if (!is_one_of(&node, {"Conv", "QLinearConv"})) return false;
  const Node* source = index.producer(node.input(0));
  for (int steps = 0;
       steps < 8 && is_one_of(source, {"Cast", "DequantizeLinear", "QuantizeLinear", "Reshape", "Transpose"});
       ++steps) {
    source = index.producer(source->input(0));
  }
  return !is_one_of(source, {"Softmax", "QLinearSoftmax"});
}

/// A runtime fuses a convolution with the quantization after it, so the cut goes behind that.
std::string behind_quantization(const Index& index, std::string tensor) {
  for (const char* type : {"QuantizeLinear", "DequantizeLinear"}) {
    const auto& readers = index.consumers(tensor);
    if (!readers.empty() && is_one_of(readers[0], {type})) tensor = readers[0]->output(0);
  }
  return tensor;
}

/// Empty for a convolution of another kind.
std::optional<BranchLayer> layer_of(const Node& conv) {
  const auto all = [&](const char* name, std::int64_t wanted, bool if_absent) {
    const auto* attribute = find_attribute(conv, name);
    return attribute == nullptr ? if_absent
                                : std::ranges::count(attribute->ints(), wanted) == attribute->ints_size();
  };
  if (!all("dilations", 1, true)) return std::nullopt;
  if (conv.op_type() == "ConvTranspose") {
    const bool doubles = all("kernel_shape", 2, false) && all("strides", 2, false) && all("pads", 0, true) &&
                         all("output_padding", 0, true) && find_attribute(conv, "output_shape") == nullptr;
    return doubles ? std::optional(BranchLayer{.scale = 2}) : std::nullopt;
  }
  for (const int pad : {0, 1, 2}) {
    if (all("kernel_shape", 2 * pad + 1, false) && all("pads", pad, pad == 0) && all("strides", 1, true))
      return BranchLayer{.pad = pad};
  }
  return std::nullopt;
}

/// Shapes end in a feature map's rows and columns, or in their product.
bool resize_shape(std::vector<double>& shape, Size from, Size to) {
  for (const int stride : {32, 64, 16, 8, 4}) {
    if (from.width % stride != 0 || from.height % stride != 0 || shape.size() < 3) continue;
    const auto cells = [&](int pixels) { return std::ceil(1.0 * pixels / stride); };
    if (shape.size() >= 4 && shape.back() == cells(from.width) &&
        shape[shape.size() - 2] == cells(from.height)) {
      shape.back() = cells(to.width);
      shape[shape.size() - 2] = cells(to.height);
      return true;
    }
    if (shape.back() == cells(from.width) * cells(from.height)) {
      shape.back() = cells(to.width) * cells(to.height);
      return true;
    }
  }
  return false;
}

}  // namespace

std::vector<std::string> head_maps(const Graph& graph, int output) {
  const onnx::GraphProto& proto = graph.proto().graph();
  const Index index(proto);
  std::vector<std::string> maps;
  std::vector<std::string> pending{proto.output(output).name()};
  std::set<std::string> seen;
  while (!pending.empty()) {
    const std::string tensor = pending.back();
    pending.pop_back();
    const Node* node = index.producer(tensor);
    if (node == nullptr || node->op_type() == "Shape" || !seen.insert(tensor).second) continue;
    if (is_custom(*node) || node->op_type() == "NonMaxSuppression") return {};
    if (is_head_convolution(index, *node)) {
      maps.push_back(behind_quantization(index, tensor));
    } else {
      pending.insert(pending.end(), node->input().rbegin(), node->input().rend());
    }
  }
  return maps;
}

std::optional<Branch> branch_of(const Graph& graph, const std::string& map,
                                const std::vector<std::string>& all_maps) {
  const Index index(graph.proto().graph());
  std::vector<std::string> others = all_maps;
  std::erase(others, map);
  const auto shared = index.ancestors(others);

  Branch branch;
  std::string tensor = map;
  for (int steps = 0; steps < 64 && !shared.contains(tensor); ++steps) {
    const Node* node = index.producer(tensor);
    if (is_one_of(node, {"Conv", "ConvTranspose"})) {
      const std::optional<BranchLayer> layer = layer_of(*node);
      if (!layer) return std::nullopt;
      branch.layers.insert(branch.layers.begin(), *layer);
      branch.features = node->input(0);
    } else if (!is_one_of(node, {"Clip", "DequantizeLinear", "HardSigmoid", "HardSwish", "LeakyRelu", "Mul",
                                 "QuantizeLinear", "Relu", "Sigmoid"})) {
      // YOLO26 adds its grids up before it makes prototypes of them.
      if (!is_one_of(node, {"Add"})) return std::nullopt;
      break;
    }
    tensor = node->input(0);
  }
  return branch.layers.size() > 1 ? std::optional(branch) : std::nullopt;
}

std::string mask_name(std::size_t index) { return fmt::format("inside_{}", index); }

void keep_branch(Graph& graph, const TensorInfo& features) {
  onnx::GraphProto& proto = *graph.proto().mutable_graph();
  const auto add_input = [&](const std::string& name, std::int64_t channels) {
    onnx::ValueInfoProto& input = *proto.add_input();
    input.set_name(name);
    declare(*input.mutable_type(), {features.type, Shape{dynamic, channels, dynamic, dynamic}});
  };
  proto.clear_value_info();
  proto.clear_input();
  add_input(features.name, features.shape.at(1));
  remove_if(*proto.mutable_node(),
            [&](const Node& node) { return std::ranges::count(node.output(), features.name) > 0; });
  select_outputs(graph, {proto.output(0).name()});
  if (proto.output(0).type().has_tensor_type())
    proto.mutable_output(0)->mutable_type()->mutable_tensor_type()->clear_shape();

  google::protobuf::RepeatedPtrField<Node> nodes;
  nodes.Swap(proto.mutable_node());
  std::size_t convolutions = 0;
  for (Node& node : nodes) {
    const std::size_t position = is_one_of(&node, {"Conv", "ConvTranspose"}) ? convolutions++ : 0;
    if (position > 0 && layer_of(node).value_or(BranchLayer{}).pad > 0) {
      add_input(mask_name(position), 1);
      Node& masking = *proto.add_node();
      masking.set_op_type("Mul");
      masking.add_input(node.input(0));
      masking.add_input(mask_name(position));
      masking.add_output(node.input(0) + "/" + mask_name(position));
      node.set_input(0, masking.output(0));
    }
    remove_if(*node.mutable_attribute(), [](const auto& attribute) { return attribute.name() == "pads"; });
    *proto.add_node() = std::move(node);
  }
}

void resize_constants(Graph& graph, Size from, Size to) {
  onnx::GraphProto& proto = *graph.proto().mutable_graph();
  std::vector<onnx::TensorProto> changed;  // Apart, since several nodes may share one constant.
  const Index index(proto);
  for (Node& node : *proto.mutable_node()) {
    const int input = node.op_type() == "Reshape" ? 1 : 3;
    if (!is_one_of(&node, {"Reshape", "Resize"}) || node.input_size() <= input) continue;
    std::vector<double> shape = index.numbers(node.input(input));
    const auto is_length = [](double length) { return std::abs(length) <= INT32_MAX; };
    if (!std::ranges::all_of(shape, is_length) || !resize_shape(shape, from, to)) continue;
    onnx::TensorProto& constant = changed.emplace_back();
    constant.set_name(node.output(0) + "/shape");
    constant.set_data_type(onnx::TensorProto::INT64);
    constant.add_dims(std::ssize(shape));
    for (const double length : shape) constant.add_int64_data(static_cast<std::int64_t>(length));
    node.set_input(input, constant.name());
  }
  for (onnx::TensorProto& constant : changed) *proto.add_initializer() = std::move(constant);
  std::vector<std::string> outputs;
  for (const auto& output : proto.output()) outputs.push_back(output.name());
  select_outputs(graph, outputs);  // It removes the constants that are no longer read.
}

}  // namespace inferry::graph
