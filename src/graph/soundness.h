#pragma once

#include <onnx/defs/schema.h>

namespace inferry::graph {

/// Whether ONNX's rule for this op's shapes may be given the node. The rules take a valid node for granted,
/// and divide by zero or read past a list on a damaged one.
bool is_sound(const onnx::OpSchema& schema, const onnx::InferenceContext& node);

}  // namespace inferry::graph
