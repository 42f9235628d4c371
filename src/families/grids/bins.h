// Boxes whose four sides are each a distribution over whole strides, as in NanoDet and PicoDet. The number of
// classes may be that of their channels, so values tell the two apart.
#pragma once

#include "families/grids/attempt.h"

namespace inferry::families::grids {

/// Fewer would fit the boxes of two or three anchors just as well.
inline constexpr std::int64_t fewest_bins = 4;

inline bool may_be_bins(std::int64_t channels) { return channels % 4 == 0 && channels >= 4 * fewest_bins; }

/// Whether each side has had its softmax.
bool are_softmaxed_bins(const Parts& bins);

/// For blocks of two slices: puts the scores before the bins, if anything tells which is which.
bool order_scores_and_bins(Attempt& attempt);

/// For blocks of one slice: cuts it where the scores end and the bins begin, if anything tells where that is.
bool cut_scores_from_bins(Attempt& attempt);

}  // namespace inferry::families::grids
