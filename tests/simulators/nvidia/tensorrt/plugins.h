// A plugin's life: made for a node, asked by the builder, stored as fields, made again from those, and
// attached to each context. In a plan it is a node of `plugin_domain`, between layers that may change the
// type.
#pragma once

#include "common.h"

namespace inferry::simulator::trt {

using Plugin = std::unique_ptr<nv::IPluginV3>;

/// Null if no creator has the name of the node's op.
Plugin parse_plugin(const Node& node);

/// Asks the plugin of node `index` all that a builder asks, and stores the answers in the plan.
/// `least` and `most` have its inputs at the ends of the profile.
void build_plugin(nv::IPluginV3& plugin, onnx::GraphProto& graph, int index, const Tensors& least,
                  const Tensors& most, bool prefers_half);

inline bool is_built(const Node& plugin) { return attribute_of(plugin, "workspace") != nullptr; }

/// By the rule that the plan holds: a running plugin is not asked.
std::vector<TensorInfo> plugin_outputs(const Node& node, const Tensors& known);

Plugin load_plugin(const Node& node);

inline nv::IPluginV3OneRuntime& running(nv::IPluginV3& plugin) {
  return *static_cast<nv::IPluginV3OneRuntime*>(
      plugin.getCapabilityInterface(nv::PluginCapabilityType::kRUNTIME));
}

}  // namespace inferry::simulator::trt
