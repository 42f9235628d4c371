#pragma once

#include "graph/graph.h"

namespace inferry::graph {

/// Makes the named tensors or layers the outputs, under those names, and removes what they do not need.
/// A layer with several outputs gives them all, under their own names.
void select_outputs(Graph& graph, const std::vector<std::string>& names);

/// Sets the shapes of inputs, and of every other input and output axis that shares a symbol with them.
/// Throws if an input or output is then larger than a tensor may be.
void set_input_shapes(Graph& graph, const std::map<std::string, Shape>& shapes);

}  // namespace inferry::graph
