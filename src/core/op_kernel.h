// How backends run custom operators. Each has one adapter, for one carrier node, and knows no op by name.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>

#include "inferry/plugin.h"
#include "inferry/tensor.h"

namespace inferry {

// These are in saved engines, so they never change. The attribute holds the key of the node's kernel.
inline constexpr const char* carrier_domain = "ai.inferry";
inline constexpr const char* carrier_type = "InferryOp";
inline constexpr const char* carrier_attribute = "kernel";

/// What a runtime lends to one execution of a kernel.
class OpRuntime {
 public:
  /// Memory for an output, in the type of the first input.
  virtual void* output(std::size_t index, std::span<const std::int64_t> shape) = 0;
  virtual void parallel_for(std::size_t count, void (*body)(void* user, std::size_t index), void* user) = 0;

 protected:
  ~OpRuntime() = default;
};

/// One node's op, set up. Any number of threads may use it. Failures throw.
class OpKernel {
 public:
  virtual ~OpKernel() = default;
  virtual std::size_t output_count() const = 0;
  virtual std::vector<Shape> output_shapes(const std::vector<Shape>& inputs) const = 0;
  virtual void run(std::span<const inferry_tensor> inputs, OpRuntime& runtime) const = 0;
};

using OpKernels = std::map<std::string, std::shared_ptr<const OpKernel>>;

}  // namespace inferry
