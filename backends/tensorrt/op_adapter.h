// The one TensorRT plugin, which carries every custom op.
//
// While a model is parsed, a wrapper node's attribute leads to the kernel that the host has set up. The plan
// then stores the kernel's record, from which a later process sets it up again.
#pragma once

#include <atomic>

#include "library.h"

namespace inferry::tensorrt {

/// Registers the adapter's creator. Call it once.
void register_op_adapter(Library& library);

/// TensorRT's registry is one for the process, and ops belong to a model. So one model at a time is built or
/// loaded, and while this lives, the creator has that model's ops.
class OpScope {
 public:
  OpScope(const OpKernels& kernels, const OpLibrary& library);
  OpScope(const OpScope&) = delete;
  OpScope& operator=(const OpScope&) = delete;
  ~OpScope();

  const OpKernels& kernels;
  const OpLibrary& library;
  mutable std::atomic<bool> waits_for_host = false;  ///< One of the ops that were made computes on the CPU.

 private:
  std::lock_guard<std::mutex> lock_;
};

}  // namespace inferry::tensorrt
