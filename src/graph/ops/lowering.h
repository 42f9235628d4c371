#pragma once

#include "graph/index.h"
#include "graph/ops/node.h"

namespace inferry::graph {

/// The standard nodes that give `original`'s outputs; empty if the op has no lowering for it.
/// The names of new tensors begin with `prefix`.
std::vector<Node> lower(const OpNode& node, const Node& original, std::int64_t opset,
                        const std::string& prefix);

}  // namespace inferry::graph
