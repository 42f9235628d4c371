// Rewrites that give a detector less to do. They go by structure alone and prove nothing: whoever uses one
// checks it against the original first.
#pragma once

#include "graph/graph.h"

namespace inferry::graph {

/// The feature maps from which that output is computed without further weights; empty if there are none.
std::vector<std::string> head_maps(const Graph& graph, int output = 0);

/// A convolution that keeps its input's size, or a transposed one that makes a square of each cell.
struct BranchLayer {
  int pad = 0;
  int scale = 1;
};

/// A chain of convolutions that only one head map needs, so that it can be computed for some cells alone.
struct Branch {
  std::string features{};  ///< What its first convolution reads.
  std::vector<BranchLayer> layers{};
};

std::optional<Branch> branch_of(const Graph& graph, const std::string& map,
                                const std::vector<std::string>& all_maps);

/// The name of the input that zeroes, before convolution `index` of a branch, what lies outside the picture.
std::string mask_name(std::size_t index);

/// Leaves only the branch from `features` to the graph's one output, without padding. It then takes patches
/// of features, and a mask for each later convolution that had padding.
void keep_branch(Graph& graph, const TensorInfo& features);

/// Changes the constant shapes that follow from a picture size of `from`, as attention blocks have them.
void resize_constants(Graph& graph, Size from, Size to);

}  // namespace inferry::graph
