// What the values on a probe say about channels. A grey picture has no object, so most cells are idle.
#pragma once

#include <functional>
#include <vector>

#include "kernels/matrix.h"

namespace inferry::families::grids {

/// The same channels of each grid.
using Parts = std::vector<kernels::Matrix>;

Parts channel_range(Parts parts, std::int64_t first, std::int64_t count);

float sum_of_row(const kernels::Matrix& part, std::int64_t row);

/// The fraction of all rows that pass the test.
double share_of_rows(const Parts& parts,
                     const std::function<bool(const kernels::Matrix&, std::int64_t)>& test);

/// Whether nine values in ten are within those bounds.
bool are_mostly_within(const Parts& parts, float least, float most);

bool are_probabilities(const Parts& parts);

/// Whether most rows have only negative values, as scores have before their sigmoid.
bool are_logits(const Parts& parts);

/// Whether each channel is low on average, as a score is and a box's centre is not.
bool are_idle(const Parts& parts);

/// Whether rows are probabilities that add up to 1, as far as their quantization can show.
bool are_softmaxed(const Parts& parts);

/// Whether nearly all boxes but those of four zeros have their second corner beyond their first.
bool are_corners(const Parts& boxes);

/// Whether the channel grows down the finest grid, as the y of decoded boxes does and an offset does not.
bool follows_rows(const Parts& parts, std::int64_t channel = 1);

}  // namespace inferry::families::grids
