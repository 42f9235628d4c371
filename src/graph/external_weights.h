#pragma once

#include "graph/graph.h"

namespace inferry::graph {

/// Where in their files the tensors lie, as far as that is known.
using WeightPlaces = std::map<const void*, FilePlace>;

/// Checks every tensor that is stored in a side file, and reads them all into the model if they fit into
/// one protobuf message. Returns whether they did.
bool load_external_weights(onnx::ModelProto& model, const WeightFiles& files, WeightPlaces& places);

}  // namespace inferry::graph
