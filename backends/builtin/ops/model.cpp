#include "builtin/ops/model.h"

#include <onnx/onnx_pb.h>

#include <cstring>
#include <set>

#include "core/data/tensor.h"
#include "core/ops/op_kernel.h"
#include "graph/types.h"

namespace inferry::builtin {
namespace {

DataType type_of(int number, const std::string& name) {
  const std::optional<DataType> type = graph::from_onnx_type(number);
  require(type.has_value(), "it lacks the type of \"{}\"", name);
  return *type;
}

/// Takes the data out of `tensor`, so that weights are not held twice.
Value take_constant(onnx::TensorProto& tensor) {
  require(tensor.data_location() != onnx::TensorProto::EXTERNAL, "it does not read weights of over 2 GB");
  const DataType type = type_of(tensor.data_type(), tensor.name());
  const Shape shape(tensor.dims().begin(), tensor.dims().end());
  View view = make_view(type, shape, plain_order(shape.size()));
  const auto bytes = std::make_shared<std::string>();
  const std::size_t size = size_of(type);
  // Whatever field holds a narrower integer, or a float16, has it in its lowest bytes.
  const auto append = [&](const auto& field) {
    for (const auto& value : field)
      bytes->append(reinterpret_cast<const char*>(&value), std::min(size, sizeof(value)));
  };
  bytes->swap(*tensor.mutable_raw_data());
  append(tensor.float_data());
  append(tensor.double_data());
  append(tensor.int32_data());
  append(tensor.int64_data());
  append(tensor.uint64_data());
  require(bytes->size() == view.buffer->elements * size, "the data of \"{}\" does not fit its shape",
          tensor.name());
  view.buffer->constant = {bytes, bytes->data()};
  if (type != DataType::float16) return {type, {{view}}};
  const View floats = make_constant(DataType::float32, shape);
  const auto* halves = static_cast<const Float16*>(view.data());
  std::transform(halves, halves + view.buffer->elements, static_cast<float*>(floats.data()),
                 std::mem_fn(&Float16::to_float));
  return {type, {{floats}}};
}

TensorInfo info_of(const onnx::ValueInfoProto& value) {
  const auto& tensor = value.type().tensor_type();
  TensorInfo info{value.name(), type_of(tensor.elem_type(), value.name())};
  for (const auto& axis : tensor.shape().dim())
    info.shape.push_back(axis.has_dim_value() ? axis.dim_value() : dynamic);
  if (!tensor.has_shape()) info.shape = {dynamic};
  return info;
}

Node take_node(onnx::NodeProto& proto) {
  const bool is_known =
      proto.domain().empty() || proto.domain() == "ai.onnx" || proto.domain() == wrapper_domain;
  Node node{is_known ? proto.op_type() : proto.domain() + "." + proto.op_type(),
            proto.name().empty() ? proto.output(0) : proto.name(),
            {proto.input().begin(), proto.input().end()},
            {proto.output().begin(), proto.output().end()}};
  for (onnx::AttributeProto& given : *proto.mutable_attribute()) {
    Attribute& attribute = node.attributes[given.name()];
    if (given.type() == onnx::AttributeProto::INT) attribute.numbers = {static_cast<double>(given.i())};
    if (given.type() == onnx::AttributeProto::FLOAT) attribute.numbers = {given.f()};
    for (const std::int64_t number : given.ints()) attribute.numbers.push_back(static_cast<double>(number));
    for (const float number : given.floats()) attribute.numbers.push_back(number);
    attribute.text = given.s();
    if (given.has_t()) attribute.tensor = take_constant(*given.mutable_t());
  }
  return node;
}

/// Depth first from the outputs, which also keeps a tensor close to its reader, and so in the cache.
std::vector<Node> take_nodes(onnx::GraphProto& graph) {
  std::map<std::string, onnx::NodeProto*> writers;
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (const std::string& output : node.output()) {
      if (!output.empty()) writers[output] = &node;
    }
  }
  std::vector<Node> nodes;
  std::set<const onnx::NodeProto*> seen;
  std::vector<std::pair<onnx::NodeProto*, int>> path;  // With the inputs that have been followed.
  const auto follow = [&](const std::string& tensor) {
    const auto writer = writers.find(tensor);
    if (writer != writers.end() && seen.insert(writer->second).second) path.emplace_back(writer->second, 0);
  };
  for (const onnx::ValueInfoProto& output : graph.output()) {
    for (follow(output.name()); !path.empty();) {
      onnx::NodeProto& node = *path.back().first;
      if (path.back().second < node.input_size()) {
        follow(node.input(path.back().second++));
      } else {
        nodes.push_back(take_node(node));
        path.pop_back();
      }
    }
  }
  return nodes;
}

}  // namespace

Model read_model(std::string_view onnx) {
  onnx::ModelProto proto;
  require(onnx.size() <= INT32_MAX && proto.ParseFromArray(onnx.data(), static_cast<int>(onnx.size())),
          "this is no ONNX model");
  onnx::GraphProto& graph = *proto.mutable_graph();
  Model model;
  for (const onnx::OperatorSetIdProto& set : proto.opset_import()) {
    if (set.domain().empty() || set.domain() == "ai.onnx") model.opset = set.version();
  }
  for (onnx::TensorProto& tensor : *graph.mutable_initializer())
    model.constants[tensor.name()] = take_constant(tensor);
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!model.constants.contains(input.name())) model.inputs.push_back(info_of(input));
  }
  for (const onnx::ValueInfoProto& output : graph.output()) {
    if (!output.has_type()) model.untyped.push_back(output.name());
    model.outputs.push_back(output.has_type() ? info_of(output)
                                              : TensorInfo{output.name(), DataType::float32, {dynamic}});
  }
  model.nodes = take_nodes(graph);
  return model;
}

}  // namespace inferry::builtin
