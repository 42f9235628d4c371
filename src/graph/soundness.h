#pragma once

#include <onnx/defs/schema.h>
#include <onnx/onnx_pb.h>

namespace inferry::graph {

/// Whether ONNX's rule for this op's shapes may be given the node. The rules take a valid node for granted,
/// and divide by zero or read past a list on a damaged one.
bool is_sound(const onnx::OpSchema& schema, const onnx::InferenceContext& node);

/// Throws if a node of a standard op lacks an input that it needs, on which a runtime's reader may crash.
void check_inputs(const onnx::ModelProto& model);

}  // namespace inferry::graph
