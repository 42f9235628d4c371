#pragma once

#include <set>

#include "graph/dataflow.h"

namespace inferry::graph {

/// What a graph's structure tells about the meaning of its outputs. All is empty for a compiled file.
struct Traits {
  /// For each output, the operators that computed its values, in the order that they are concatenated,
  /// looking through whatever only moves or converts values. YOLOv8's is {"Mul", "Sigmoid"}.
  std::map<std::string, std::vector<std::string>> origins;

  std::set<std::string> ops;  ///< Those of subgraphs too.
  std::shared_ptr<const Dataflow> dataflow;

  /// For each output that was last quantized as a whole, the step between its values.
  std::map<std::string, float> steps;

  /// The first convolution cuts the picture into patches, as a vision transformer does.
  bool embeds_patches = false;

  bool has_float16 = false;  ///< In a weight, or as what a tensor is cast to.
};

Traits traits_of(const Graph& graph);

}  // namespace inferry::graph
