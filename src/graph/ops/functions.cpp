#include "graph/ops/functions.h"

#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <map>

#include "core/error.h"

namespace inferry::graph {
namespace {

constexpr int most_nesting = 64;

/// ONNX 1.13 added defaults. An older library keeps them as an unknown field.
template <class Function>
std::vector<onnx::AttributeProto> defaults_of(const Function& function) {
  if constexpr (requires { function.attribute_proto(); }) {
    return {function.attribute_proto().begin(), function.attribute_proto().end()};
  } else {
    constexpr int field_number = 11;
    std::vector<onnx::AttributeProto> defaults;
    const auto& fields = function.unknown_fields();
    for (int i = 0; i < fields.field_count(); ++i) {
      const auto& field = fields.field(i);
      if (field.number() == field_number &&
          field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) {
        defaults.emplace_back().ParseFromString(field.length_delimited());
      }
    }
    return defaults;
  }
}

/// One call's view of a function's body.
class Call {
 public:
  Call(const onnx::FunctionProto& function, const Node& call, std::string prefix)
      : prefix_(std::move(prefix)) {
    for (int i = 0; i < function.input_size(); ++i)
      names_[function.input(i)] = i < call.input_size() ? call.input(i) : "";
    for (int i = 0; i < std::min(function.output_size(), call.output_size()); ++i) {
      if (!call.output(i).empty()) names_[function.output(i)] = call.output(i);
    }
    for (const auto& attribute : defaults_of(function)) attributes_[attribute.name()] = attribute;
    for (const auto& attribute : call.attribute()) attributes_[attribute.name()] = attribute;
  }

  void adapt(Node& node) const {
    node.set_name(prefix_ + (node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name()));
    for (std::string& name : *node.mutable_input()) rename(name);
    for (std::string& name : *node.mutable_output()) rename(name);
    remove_if(*node.mutable_attribute(), [&](const auto& attribute) {
      return !attribute.ref_attr_name().empty() && !attributes_.contains(attribute.ref_attr_name());
    });
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (!attribute.ref_attr_name().empty()) {
        const std::string name = attribute.name();
        (attribute = attributes_.at(attribute.ref_attr_name())).set_name(name);
      } else if (attribute.has_g()) {
        adapt(*attribute.mutable_g());
      }
    }
  }

 private:
  void rename(std::string& name) const {
    if (!name.empty()) name = names_.contains(name) ? names_.at(name) : prefix_ + name;
  }

  void adapt(onnx::GraphProto& graph) const {
    for (auto* values : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
      for (onnx::ValueInfoProto& value : *values) rename(*value.mutable_name());
    }
    for (onnx::TensorProto& initializer : *graph.mutable_initializer()) rename(*initializer.mutable_name());
    for (Node& node : *graph.mutable_node()) adapt(node);
  }

  std::string prefix_;
  std::map<std::string, std::string> names_;
  std::map<std::string, onnx::AttributeProto> attributes_;
};

struct Inliner {
  const onnx::ModelProto& model;
  const std::function<bool(const Node&)>& keep;
  int calls = 0;

  void add(Node node, onnx::GraphProto& graph, int depth) {
    const auto function = std::ranges::find_if(model.functions(), [&](const onnx::FunctionProto& local) {
      return local.name() == node.op_type() && local.domain() == node.domain();
    });
    if (function == model.functions().end() || keep(node)) {
      *graph.add_node() = std::move(node);
      return;
    }
    if (depth == most_nesting) fail("its function \"{}\" calls itself; export it again", node.op_type());
    const Call call(*function, node,
                    fmt::format("{}_{}/", node.name().empty() ? node.op_type() : node.name(), calls++));
    for (Node inner : function->node()) {
      call.adapt(inner);
      add(std::move(inner), graph, depth + 1);
    }
  }
};

}  // namespace

void inline_functions(onnx::ModelProto& model, const std::function<bool(const Node&)>& keep) {
  if (model.functions().empty()) return;
  Inliner inliner{model, keep};
  for_each_graph(*model.mutable_graph(), [&](onnx::GraphProto& graph) {
    google::protobuf::RepeatedPtrField<Node> nodes;
    nodes.Swap(graph.mutable_node());
    for (Node& node : nodes) inliner.add(std::move(node), graph, 0);
  });
  for (const onnx::FunctionProto& function : model.functions()) {
    for (const onnx::OperatorSetIdProto& opset : function.opset_import()) {
      const bool is_new =
          std::ranges::count(model.opset_import(), opset.domain(), &onnx::OperatorSetIdProto::domain) == 0;
      if (is_new) *model.add_opset_import() = opset;
    }
  }
  model.clear_functions();
}

}  // namespace inferry::graph
