#pragma once

#include <string>
#include <vector>

#include "inferry/export.h"
#include "inferry/model.h"

namespace inferry {

/// One way to compute an op, beside its CPU kernel as the host calls it.
struct OpComparison {
  std::string what{};  ///< Such as "openvino:cpu lowering, opset 13".
  bool ran = false;
  bool agrees = false;
  double difference = 0;  ///< The greatest, over the greater of 1 and the reference's greatest magnitude.
  std::string problem{};  ///< Why it did not run, or failed.
};

/// Computes an op of `options`, or a bundled one, on seeded float32 inputs of the given shapes: as a kernel
/// and as a lowering on each runtime, and with its CUDA kernel where there is a GPU.
INFERRY_API std::vector<OpComparison> check_op(const std::string& op, const std::vector<Shape>& inputs,
                                               const Attributes& attributes = {},
                                               const ModelOptions& options = {});

}  // namespace inferry
