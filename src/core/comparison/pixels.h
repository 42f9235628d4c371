// How alike two results are that say something of every pixel.
#pragma once

#include "core/comparison/agreement.h"

namespace inferry::verification {

/// Saved references hold grids, so neither this nor the points that `grid_of` picks may ever change.
inline constexpr int grid_side = 48;

/// The map's values at one point in each cell of a grid, with its `min` and `max`. Answers keep only this,
/// for hundreds of whole maps would fill memory, and a saved reference.
PixelMap grid_of(const PixelMap& map);

/// The deviation of the target's values from the reference's, over that of the reference's from their mean:
/// a blank map has 1 or more. Infinite for other shapes, or where only one is finite.
double map_error(const PixelMap& reference, const PixelMap& target);

/// Adds each class's IoU, but not the background's, which would hide that all else is lost.
void compare_segments(const std::vector<Segment>& reference, const std::vector<Segment>& target,
                      Agreement& agreement);

}  // namespace inferry::verification
