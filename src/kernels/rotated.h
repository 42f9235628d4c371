// Rotated boxes: their corners, their overlap, and their NMS.
#pragma once

#include <array>

#include "kernels/nms.h"

namespace inferry::kernels {

/// Four of x and y, clockwise from the box's own top left.
using Corners = std::array<std::array<float, 2>, 4>;

/// Turns the candidate's box about its centre by `angle`, in radians clockwise.
void rotate(Candidate& candidate, float angle);

Corners corners_of(const Candidate& candidate);
Box enclosing(const Corners& corners);

/// `suppress` for rotated boxes. It moves those that it keeps to the front, and returns how many they are.
std::size_t keep_rotated(std::vector<Candidate>& sorted, float max_iou, std::size_t limit, bool agnostic);

}  // namespace inferry::kernels
