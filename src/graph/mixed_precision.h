// For runtimes that compute in the graph's own types, as TensorRT does from version 11.
#pragma once

#include <string>

#include "inferry/model.h"

namespace inferry::graph {

/// An ONNX file whose convolutions and matrix products compute in float16 or bfloat16, as does what passes
/// their values on to the next. Inputs and outputs keep their names and types. These stay in float32:
///  - all after the last products, where boxes are decoded, and whatever else computes positions;
///  - exponents, squares, sums and normalisations, and nodes with a constant that the type cannot hold;
///  - custom nodes, subgraphs, and products of quantized values.
/// Weights in side files stay there, behind a Cast. With nothing to convert, the model comes back as it is.
std::string to_mixed_precision(std::string model, Precision precision);

}  // namespace inferry::graph
