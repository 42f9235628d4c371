// A custom node as bytes, for runtimes that store their layers' state inside what they compile.
#pragma once

#include "graph/ops/node.h"
#include "graph/ops/registry.h"

namespace inferry::graph {

/// CBOR; docs/reference/engines.md has its keys.
std::string write_record(const OpNode& node);

/// Throws if the record is damaged, or its op is missing or has another version.
std::shared_ptr<OpNode> read_record(std::string_view record, const OpRegistry& registry);

}  // namespace inferry::graph
