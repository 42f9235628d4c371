#pragma once

#include "common.h"

namespace inferry::simulator::trt {

/// A plan's steps for inputs of certain shapes. Each run of standard nodes is executed once on zeros, which
/// shows the shapes that it gives. It ends before a plugin that is not built yet.
struct Schedule {
  struct Step {
    int node;                          ///< A plugin's place in the graph.
    std::optional<Session> session{};  ///< Or else standard nodes.
  };

  /// Throws if the shapes do not fit the graph.
  Schedule(const onnx::ModelProto& plan, Tensors inputs);

  std::vector<Step> steps;
  Tensors tensors;  ///< All that enter or leave a step.
  std::optional<int> unbuilt;
};

/// Whether the shapes of some outputs depend on values.
bool has_late_shapes(const onnx::GraphProto& graph);

}  // namespace inferry::simulator::trt
