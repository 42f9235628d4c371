// Inputs beside the picture, by which a detector is told of the picture's size.
#pragma once

#include <optional>
#include <span>

#include "graph/dataflow.h"
#include "inferry/frame.h"

namespace inferry::families::lists {

enum class SideInput {
  width_height,  ///< DETR's `orig_target_sizes`, by which it multiplies its boxes.
  height_width,  ///< Paddle's `im_shape`, which it divides by the scale.
  scale,         ///< Paddle's `scale_factor`, by which it divides its boxes.
  mask,          ///< DETR's `pixel_mask`, which is 1 where there is no padding.
};

/// By how the graph uses it; by its usual name where there is no graph, or that does not tell.
std::optional<SideInput> side_input_of(const TensorInfo& input, std::span<const TensorInfo> outputs,
                                       const graph::Dataflow* dataflow);

/// What makes the boxes come in the pixels of a tensor of `size`, as all others do.
std::vector<double> values_for(SideInput input, Size size);

}  // namespace inferry::families::lists
