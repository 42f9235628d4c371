// A graph as plain data to walk through, for those who must not see ONNX's headers.
#pragma once

#include <deque>
#include <unordered_map>

#include "graph/graph.h"

namespace inferry::graph {

/// A node, an input of the graph or a weight.
struct Operation {
  std::string op{};  ///< "Input", "Constant" or ONNX's name; empty for an input that a node leaves out.
  std::vector<const Operation*> inputs{};  ///< Never null.
  std::vector<const Operation*> users{};
  std::map<std::string, std::vector<double>> attributes{};  ///< Those that are numbers.
  Shape shape{};                                            ///< Of a constant.
  std::vector<double> numbers{};                            ///< Of a constant, if it has at most 256.

  /// A damaged node may lack an input; this then is one with an empty `op`.
  const Operation& input(std::size_t index) const;

  /// Whether it only converts, reshapes or picks from its first input.
  bool moves_values() const;

  /// Itself, or the nearest one before it that does more than move values.
  const Operation& source() const;

  /// Itself, and what it is computed from since the last convolutions or matrix products, with those.
  std::vector<const Operation*> tail() const;

  /// Whether `tail` has that operator.
  bool ends_with(std::string_view name) const;

  /// Whether it is a convolution or a matrix product, quantized or not.
  bool has_weights() const;
};

/// Of the main graph. It has no cycle.
class Dataflow {
 public:
  explicit Dataflow(const Graph& graph);

  /// What gives the tensor, or null.
  const Operation* find(const std::string& tensor) const;

  const std::deque<Operation>& operations() const { return operations_; }

 private:
  std::deque<Operation> operations_;
  std::unordered_map<std::string, Operation*> by_tensor_;
};

}  // namespace inferry::graph
