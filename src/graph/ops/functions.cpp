#include "graph/ops/functions.h"

#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/error.h"
#include "graph/soundness.h"

namespace inferry::graph {
namespace {

constexpr int most_nested_calls = 64;

/// A field of text or messages that our ONNX library may be too old to know.
[[maybe_unused]] std::vector<std::string> unknown_field(const google::protobuf::UnknownFieldSet& fields,
                                                        int number) {
  std::vector<std::string> values;
  for (int i = 0; i < fields.field_count(); ++i) {
    const auto& field = fields.field(i);
    if (field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      values.push_back(field.length_delimited());
  }
  return values;
}

/// ONNX 1.13 added them.
template <class Function>
std::vector<onnx::AttributeProto> defaults_of(const Function& function) {
  if constexpr (requires { function.attribute_proto(); }) {
    return {function.attribute_proto().begin(), function.attribute_proto().end()};
  } else {
    constexpr int field_number = 11;
    std::vector<onnx::AttributeProto> defaults;
    for (const std::string& bytes : unknown_field(function.unknown_fields(), field_number))
      defaults.emplace_back().ParseFromString(bytes);
    return defaults;
  }
}

/// A default's side file would escape the checks that those of all other weights get.
bool may_name_a_file(const onnx::AttributeProto& attribute) {
  return attribute.t().data_location() == onnx::TensorProto::EXTERNAL || attribute.has_g() ||
         attribute.has_sparse_tensor() ||
         attribute.graphs_size() + attribute.tensors_size() + attribute.sparse_tensors_size() > 0;
}

/// Since ONNX 1.16, it tells functions of one name apart.
template <class NodeOrFunction>
std::string overload_of(const NodeOrFunction& message) {
  if constexpr (requires { message.overload(); }) {
    return message.overload();
  } else {
    const auto values =
        unknown_field(message.unknown_fields(), std::is_same_v<NodeOrFunction, Node> ? 8 : 13);
    return values.empty() ? "" : values.back();
  }
}

/// Twenty functions that each call the next twice make a million nodes, so what inlining copies is counted.
class Allowance {
 public:
  explicit Allowance(const onnx::ModelProto& model) {
    for (const auto& function : model.functions()) bytes_ += function.ByteSizeLong();
  }

  void spend(std::size_t bytes) {
    if (bytes + overhead > bytes_) {
      fail("its functions expand to a graph that is over the limit of {} MiB; export it without functions",
           extra_bytes >> 20U);
    }
    bytes_ -= bytes + overhead;
  }

 private:
  static constexpr std::size_t extra_bytes = std::size_t{512} << 20U;
  static constexpr std::size_t overhead = 256;  // About what a message takes in memory beside its content.
  std::size_t bytes_ = extra_bytes;
};

/// One call's view of a function's body.
class Call {
 public:
  Call(const onnx::FunctionProto& function, const Node& call, std::string prefix, Allowance& allowance)
      : prefix_(std::move(prefix)), allowance_(allowance) {
    allowance_.spend(function.ByteSizeLong());
    for (int i = 0; i < function.input_size(); ++i)
      names_[function.input(i)] = i < call.input_size() ? call.input(i) : "";
    for (int i = 0; i < std::min(function.output_size(), call.output_size()); ++i) {
      if (!call.output(i).empty()) names_[function.output(i)] = call.output(i);
    }
    for (const auto& attribute : defaults_of(function)) {
      if (may_name_a_file(attribute)) {
        fail("the default of \"{}\" in its function \"{}\" is not a plain value; export it without functions",
             attribute.name(), function.name());
      }
      attributes_[attribute.name()] = attribute;
    }
    for (const auto& attribute : call.attribute()) attributes_[attribute.name()] = attribute;
  }

  void adapt(Node& node) const {
    allowance_.spend(prefix_.size());
    node.set_name(prefix_ + name_of(node));
    for (std::string& name : *node.mutable_input()) rename(name);
    for (std::string& name : *node.mutable_output()) rename(name);
    remove_if(*node.mutable_attribute(), [&](const auto& attribute) {
      return !attribute.ref_attr_name().empty() && !attributes_.contains(attribute.ref_attr_name());
    });
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (!attribute.ref_attr_name().empty()) {
        allowance_.spend(attributes_.at(attribute.ref_attr_name()).ByteSizeLong());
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
    allowance_.spend(name.size());
  }

  void adapt(onnx::GraphProto& graph) const {
    for (auto* values : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
      for (onnx::ValueInfoProto& value : *values) rename(*value.mutable_name());
    }
    for (onnx::TensorProto& initializer : *graph.mutable_initializer()) rename(*initializer.mutable_name());
    for (Node& node : *graph.mutable_node()) adapt(node);
  }

  std::string prefix_;
  Allowance& allowance_;
  std::map<std::string, std::string> names_;
  std::map<std::string, onnx::AttributeProto> attributes_;
};

class Inliner {
 public:
  Inliner(const onnx::ModelProto& model, const std::function<bool(const Node&)>& keep)
      : keep_(keep), allowance_(model) {
    for (const onnx::FunctionProto& function : model.functions())
      functions_.emplace(Key{function.domain(), function.name(), overload_of(function)}, &function);
  }

  /// `calls` and `depth` count the functions and the graphs around it.
  void inline_into(onnx::GraphProto& graph, int calls = 0, int depth = 0) {
    google::protobuf::RepeatedPtrField<Node> nodes;
    nodes.Swap(graph.mutable_node());
    for (Node& node : nodes) add(std::move(node), graph, calls, depth);
  }

 private:
  using Key = std::array<std::string, 3>;

  void add(Node node, onnx::GraphProto& graph, int calls, int depth) {
    check_nesting(node, depth);
    const auto found = functions_.find({node.domain(), node.op_type(), overload_of(node)});
    if (found == functions_.end() || keep_(node)) {
      for (auto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) inline_into(*attribute.mutable_g(), calls, depth + 1);
      }
      *graph.add_node() = std::move(node);
      return;
    }
    if (calls == most_nested_calls) {
      fail(
          "its function \"{}\" calls itself, or is nested over the limit of {} calls; export it without "
          "functions",
          node.op_type(), most_nested_calls);
    }
    const Call call(*found->second, node,
                    fmt::format("{}_{}/", node.name().empty() ? node.op_type() : node.name(), inlined_++),
                    allowance_);
    for (Node inner : found->second->node()) {
      call.adapt(inner);
      add(std::move(inner), graph, calls + 1, depth);
    }
  }

  const std::function<bool(const Node&)>& keep_;
  Allowance allowance_;
  std::map<Key, const onnx::FunctionProto*> functions_;
  int inlined_ = 0;
};

}  // namespace

void inline_functions(onnx::ModelProto& model, const std::function<bool(const Node&)>& keep) {
  if (model.functions().empty()) return;
  Inliner(model, keep).inline_into(*model.mutable_graph());
  for (const onnx::FunctionProto& function : model.functions()) {
    for (const onnx::OperatorSetIdProto& opset : function.opset_import()) {
      const bool is_new =
          std::ranges::count(model.opset_import(), opset.domain(), &onnx::OperatorSetIdProto::domain) == 0;
      if (is_new) *model.add_opset_import() = opset;
    }
  }
  model.clear_functions();
  check_inputs(model);  // A call may have left out what its function needs.
}

}  // namespace inferry::graph
