// The memory of a context's tensors. The caller works in the pinned half.
#pragma once

#include "core/data/tensor.h"
#include "cuda/memory.h"
#include "engine.h"

namespace inferry::tensorrt {

struct Port {
  Port(const Engine& engine, TensorInfo info, bool is_in_plan)
      : tensor{std::move(info)}, is_copied(is_in_plan && !engine.is_on_host(tensor.name)) {}

  /// Gives it memory for that shape, and returns the address for TensorRT.
  void* reserve(const Shape& shape) {
    tensor.shape = shape;
    set_dense_strides(tensor);
    tensor.data = pinned.reserve(tensor.byte_size());
    return is_copied ? device.reserve(tensor.byte_size()) : tensor.data;
  }

  Tensor tensor;
  bool is_copied;  ///< TensorRT keeps tensors that hold shapes on the host.
  cuda::PinnedBuffer pinned;
  cuda::DeviceBuffer device;
};

struct InputPort : Port {
  using Port::Port;

  std::size_t item_size() const { return tensor.byte_size() / is_prepared.size(); }

  std::vector<bool> is_prepared;  ///< For each item of the batch, whether the GPU has it already.
  std::vector<Frame> pictures;    ///< That queued kernels will read.
};

/// An output whose shape depends on values gets its memory while the network runs.
struct OutputPort final : Port, nv::IOutputAllocator {
  using Port::Port;

  void* reallocateOutputAsync(const char* /*name*/, void* /*current*/, std::uint64_t size,
                              std::uint64_t /*alignment*/, cudaStream_t /*stream*/) noexcept override {
    try {
      return is_copied ? device.reserve(size) : pinned.reserve(size);
    } catch (const std::exception&) {
      return nullptr;  // TensorRT reports it.
    }
  }
  void notifyShape(const char* /*name*/, const nv::Dims& dims) noexcept override { found = dims; }

  bool is_allocated_late = false;
  std::optional<nv::Dims> found;
};

}  // namespace inferry::tensorrt
