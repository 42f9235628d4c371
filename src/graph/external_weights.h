#pragma once

#include "graph/graph.h"

namespace inferry::graph {

/// Checks every tensor that is stored in a side file, and reads them all into the model if they fit into
/// one protobuf message. Returns whether they did.
bool load_external_weights(onnx::ModelProto& model, const WeightFiles& files);

}  // namespace inferry::graph
