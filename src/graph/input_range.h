#pragma once

#include <optional>

#include "graph/dataflow.h"

namespace inferry::graph {

/// The value that white must have, 255 or 1, where the graph's first steps scale or centre the input.
std::optional<float> white_level_of(const Operation& input);

}  // namespace inferry::graph
