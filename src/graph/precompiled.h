// ONNX files that only wrap what one of ONNX Runtime's providers has compiled, in `EPContext` nodes.
#pragma once

#include "graph/graph.h"

namespace inferry::graph {

/// The provider that the model names, such as "QNNExecutionProvider"; nothing for an ordinary model.
std::optional<std::string> precompiled_by(const Graph& graph);

/// Whether what was compiled lies in a file beside the model.
bool has_context_file(const Graph& graph);

}  // namespace inferry::graph
