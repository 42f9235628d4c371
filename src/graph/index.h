// Look-ups in a graph's protobuf form. Only this layer includes ONNX's headers.
#pragma once

#include <onnx/onnx_pb.h>

#include <functional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace inferry::graph {

using Node = onnx::NodeProto;

/// Valid until the graph changes.
class Index {
 public:
  explicit Index(const onnx::GraphProto& graph);

  /// Null for inputs and initializers.
  const Node* producer(const std::string& tensor) const;
  const std::vector<const Node*>& consumers(const std::string& tensor) const;

  /// Those tensors, and all that they are computed from.
  std::unordered_set<std::string> ancestors(std::vector<std::string> tensors) const;

  /// An initializer, or the value of a Constant node; else null.
  const onnx::TensorProto* constant(const std::string& tensor) const;

  /// The values of a small constant; empty for anything else.
  std::vector<double> numbers(const std::string& tensor) const;

 private:
  std::unordered_map<std::string, const Node*> producers_;
  std::unordered_map<std::string, std::vector<const Node*>> consumers_;
  std::unordered_map<std::string, const onnx::TensorProto*> constants_;
};

const onnx::AttributeProto* find_attribute(const Node& node, std::string_view name);

/// The tensors that a node reads, with those that its subgraphs take from outside.
std::vector<std::string> reads_of(const Node& node);

/// Protobuf reads 100 levels of messages, and a subgraph takes three.
inline constexpr int max_subgraph_depth = 30;

/// Throws if a subgraph lies deeper than that. `depth` is that of the graph which holds the node.
void check_nesting(const Node& node, int depth = 0);

/// Visits the graph and every subgraph within it.
void for_each_graph(onnx::GraphProto& graph, const std::function<void(onnx::GraphProto&)>& visit);

inline bool is_standard(const Node& node) { return node.domain().empty() || node.domain() == "ai.onnx"; }

/// A node without a name goes by its first output.
inline std::string name_of(const Node& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

/// Its op is none of ONNX's own.
bool is_custom(const Node& node);

template <class Field, class Predicate>
void remove_if(Field& field, Predicate remove) {
  field.erase(std::remove_if(field.begin(), field.end(), remove), field.end());
}

}  // namespace inferry::graph
