// How backends run custom operators. Each has one adapter, for one wrapper op, and knows no op by name.
#pragma once

#include <map>
#include <memory>
#include <span>

#include "inferry/attributes.h"
#include "inferry/op.h"
#include "inferry/tensor.h"

namespace inferry {

// These are in saved engines, so they never change. The attribute holds the key of the node's kernel.
inline constexpr const char* wrapper_domain = "ai.inferry";
inline constexpr const char* wrapper_type = "InferryOp";
inline constexpr const char* wrapper_attribute = "kernel";

/// What a runtime lends to one execution of a kernel.
class OpRuntime {
 public:
  /// Memory for an output, in the type of the first input.
  virtual void* output(std::size_t index, std::span<const std::int64_t> shape) = 0;
  virtual void parallel_for(std::size_t count, void (*body)(void* user, std::size_t index), void* user) {
    for (std::size_t i = 0; i < count; ++i) body(user, i);
  }

 protected:
  ~OpRuntime() = default;
};

/// A runtime's own arithmetic on lengths that it does not know yet. They are those with a `symbol`.
class DimAlgebra {
 public:
  virtual inferry_dim combine(int operation, inferry_dim a, inferry_dim b) = 0;

 protected:
  ~DimAlgebra() = default;
};

/// The tensors of one call of a CUDA kernel. Their data is on the device.
struct GpuCall {
  std::span<const inferry_tensor> inputs{};
  std::span<const inferry_tensor> outputs{};
  void* workspace = nullptr;
  void* stream = nullptr;
};

/// One node's op, set up. Any number of threads may use it. Failures throw.
class OpKernel {
 public:
  virtual ~OpKernel() = default;
  virtual std::size_t input_count() const = 0;
  virtual DataType input_type(std::size_t index) const = 0;  ///< As the model declares it.
  virtual std::size_t output_count() const = 0;
  virtual std::vector<Shape> output_shapes(const std::vector<Shape>& inputs) const = 0;
  virtual std::vector<inferry_shape> symbolic_shapes(std::span<const inferry_shape> inputs,
                                                     DimAlgebra& algebra) const = 0;
  virtual void run(std::span<const inferry_tensor> inputs, OpRuntime& runtime) const = 0;

  /// Unlike `run`, these convert no types.
  virtual bool runs_on_gpu(int type) const = 0;
  virtual std::size_t gpu_workspace(const GpuCall& call) const = 0;
  virtual void run_on_gpu(const GpuCall& call) const = 0;

  /// Such as `node "act" (HSwish)`.
  virtual std::string title() const = 0;

  /// All that `OpLibrary::restore` needs in another process: the op's name and version, attributes and
  /// weights.
  virtual std::string record() const = 0;
};

/// The ops that a model may use, for runtimes that meet nodes in a compiled file.
class OpLibrary {
 public:
  virtual ~OpLibrary() = default;
  virtual std::vector<const inferry_op*> all() const = 0;

  /// Whether the application or a plugin, and not the bundle, has an op of exactly that name.
  virtual bool is_given(std::string_view name) const = 0;

  /// The inputs only describe; none is taken for a weight.
  virtual std::shared_ptr<const OpKernel> set_up(const inferry_op& op, const Attributes& attributes,
                                                 std::span<const inferry_tensor> inputs) const = 0;
  virtual std::shared_ptr<const OpKernel> restore(std::string_view record) const = 0;
};

using OpKernels = std::map<std::string, std::shared_ptr<const OpKernel>>;

}  // namespace inferry
