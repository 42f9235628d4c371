// One execution of a custom op on TensorRT's tensors, in whatever types those have.
#pragma once

#include "library.h"

namespace inferry::tensorrt {

class OpLaunch {
 public:
  OpLaunch(const OpKernel& kernel, std::span<const nv::PluginTensorDesc> inputs,
           std::span<const nv::PluginTensorDesc> outputs);

  /// Without a CUDA kernel for any type that the tensors can become, the CPU's runs between two copies.
  bool runs_on_gpu() const { return type_.has_value(); }

  /// The op's own, and room for the tensors that are converted for it.
  std::size_t workspace_size() const;

  void enqueue(const void* const* input_data, void* const* output_data, void* workspace, cudaStream_t stream);

 private:
  /// The tensors as the CUDA kernel sees them. Converted ones get their place from `offset` on in
  /// `workspace`.
  std::vector<inferry_tensor> as_computed(const std::vector<inferry_tensor>& tensors, std::byte* workspace,
                                          std::size_t& offset) const;
  void run_on_host(cudaStream_t stream) const;

  const OpKernel& kernel_;
  std::vector<inferry_tensor> inputs_;
  std::vector<inferry_tensor> outputs_;
  std::optional<int> type_;  ///< That the CUDA kernel computes in.
};

}  // namespace inferry::tensorrt
