// Faults that no trial can undo, and that show in the target's outputs or results instead.
#pragma once

#include "verify/reference.h"

namespace inferry::verification {

/// An output that holds boxes in pixels and scores, in steps that are too coarse for a probability.
std::optional<Finding> crushed_scores(const Runner& target, const std::vector<Tensor>& outputs);

/// In a target that may use float16: outputs that are not finite, or a layer of the reference that would not
/// be.
std::optional<Finding> overflowed(Runner& target, Reference& reference, const Sample& sample,
                                  const std::vector<Tensor>& outputs);

/// A YOLOv5 that finds the right objects with the wrong sizes, or whose graph holds other anchors.
std::optional<Finding> resized_boxes(const Runner& target, Reference& reference, double same_centres);

}  // namespace inferry::verification
