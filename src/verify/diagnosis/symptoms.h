// Faults that no trial can undo, and that show in the target's outputs or results instead.
#pragma once

#include "verify/sides/reference.h"

namespace inferry::verification {

using Finding = Verification::Finding;

/// Whether the model's outputs hold scores, which may have the wrong activation.
bool has_scores(const Recipe& recipe);

/// For each value, whether all of its channel lie where a sigmoid puts probabilities. A channel is an index
/// of the second axis or of the last.
std::vector<bool> squeezed_in(const Shape& shape, std::span<const float> values);
Finding second_sigmoid();

/// An output that is mostly so squeezed. The sigmoid may have spoilt the boxes too, beyond undoing.
std::optional<Finding> squeezed_scores(const std::vector<Tensor>& outputs);

/// An output that holds boxes in pixels and scores, in steps that are too coarse for a probability.
std::optional<Finding> crushed_scores(const Side& target, const std::vector<Tensor>& outputs);

/// In a target that may use float16: outputs that are not finite, or a layer of the reference that would not
/// be.
std::optional<Finding> overflowed(Side& target, Reference& reference, const Sample& sample,
                                  const std::vector<Tensor>& outputs);

/// A detector with anchors that finds the right objects with the wrong sizes, or whose graph holds other
/// anchors.
std::optional<Finding> resized_boxes(const Side& target, Reference& reference, double same_centres);

}  // namespace inferry::verification
