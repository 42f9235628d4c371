#pragma once

#include "plugins.h"

namespace inferry::simulator::trt {

/// What the contexts of an engine share.
struct LoadedPlan {
  /// Ends the process for a name that it lacks.
  const onnx::ValueInfoProto& tensor(std::string_view name) const;
  bool is_input(std::string_view name) const;

  nv::ILogger& logger;
  onnx::ModelProto plan{};
  std::map<int, Plugin> plugins{};
  int gpu = gpu::current();
  Lifeline lifeline{"an engine outlives its contexts"};
};

nv::IExecutionContext* create_context(const LoadedPlan& engine);

}  // namespace inferry::simulator::trt
