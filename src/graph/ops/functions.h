#pragma once

#include "graph/index.h"

namespace inferry::graph {

/// Replaces each call of one of the model's local functions by its body, since not every runtime can.
/// Calls for which `keep` holds stay as nodes. The functions are then removed.
void inline_functions(onnx::ModelProto& model, const std::function<bool(const Node&)>& keep);

}  // namespace inferry::graph
