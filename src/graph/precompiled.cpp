#include "graph/precompiled.h"

#include <onnx/onnx_pb.h>

#include <algorithm>

namespace inferry::graph {
namespace {

/// The attribute of that name of each context node, or an empty one.
std::vector<const onnx::AttributeProto*> context_attributes(const Graph& graph, std::string_view name) {
  std::vector<const onnx::AttributeProto*> found;
  for (const onnx::NodeProto& node : graph.proto().graph().node()) {
    if (node.op_type() != "EPContext") continue;
    const auto attribute =
        std::ranges::find_if(node.attribute(), [&](const auto& any) { return any.name() == name; });
    found.push_back(attribute != node.attribute().end() ? &*attribute
                                                        : &onnx::AttributeProto::default_instance());
  }
  return found;
}

}  // namespace

std::optional<std::string> precompiled_by(const Graph& graph) {
  const auto sources = context_attributes(graph, "source");
  return sources.empty() ? std::nullopt : std::optional(sources[0]->s());
}

bool has_context_file(const Graph& graph) {
  return std::ranges::any_of(context_attributes(graph, "embed_mode"),
                             [](const auto* mode) { return mode->has_i() && mode->i() == 0; });
}

}  // namespace inferry::graph
