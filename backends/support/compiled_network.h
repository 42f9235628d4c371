#pragma once

#include "runtime/backend.h"

namespace inferry::backends {

/// A network on an accelerator. The device lends its memory, and computes all outputs whichever are wanted.
class CompiledNetwork : public runtime::Executable {
 public:
  CompiledNetwork() { lends_memory = true; }

  std::vector<TensorInfo> all_outputs;  ///< Picked or not: each needs memory.
  std::vector<std::size_t> picked;      ///< For each of `outputs`, its place among those.

 protected:
  /// Throws unless there is one.
  TensorInfo& input_named(const std::string& name);

  /// Fills `outputs` from `all_outputs`: with those that are named, or with all if none is.
  void pick(const std::vector<std::string>& wanted);
  void pick_as(const std::string& tensor, const std::string& shown);
};

}  // namespace inferry::backends
