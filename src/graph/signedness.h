// Some runtimes compute wrongly with int8, and rightly with the same values as uint8.
#pragma once

#include "graph/graph.h"

namespace inferry::graph {

struct Unsigned {
  /// Those that could be clipped. An x86 processor without VNNI multiplies by signed weights with an
  /// instruction that adds pairs of products in 16 bits. ONNX Runtime's switch for that fails on shared zero
  /// points, and OpenVINO has none.
  bool weights = false;

  /// Those that are quantized only to be dequantized again.
  bool activations = false;
};

/// As `Graph::serialize`, with 128 added to those int8 tensors and to their zero points, which changes no
/// value. Weights that stay in their files, or that the graph computes, are left as they are.
std::string serialize_unsigned(const Graph& graph, Unsigned which);

}  // namespace inferry::graph
