// What a map's values are like for a test picture of coloured blocks.
#pragma once

#include "families/maps/map.h"

namespace inferry::families::maps {

inline constexpr int blocks_a_side = 8;

/// From 0 for black to 1 for white. The blocks go row by row.
float block_level(int block, int channel);

/// The outputs for the blocks, with the mean and deviation of `normalisation`. Empty if it does not run at
/// that size.
std::vector<Tensor> probe_blocks(const ModelFacts& facts, const Recipe& normalisation, Size size);

/// Likewise at the usual size, or else the outputs for grey.
std::vector<Tensor> probe_blocks(const ModelFacts& facts, const Recipe& normalisation);

/// For each channel, the mean of the cells in the middle of each block.
using BlockMeans = std::vector<std::array<float, std::size_t{blocks_a_side} * blocks_a_side>>;
BlockMeans block_means(const Map& map);

/// The least correlation of a channel with that channel of the blocks; 0 for a map that is flat.
float likeness(const BlockMeans& means, int picture_channels);

/// From this likeness on, a map may be a picture.
inline constexpr float loose_likeness = 0.5F;

struct Survey {
  explicit Survey(const Map& map);

  bool is_within_unit() const { return min >= -0.01F && max <= 1.01F; }

  float min = 0;  ///< NaN if any value is not finite, like `max`.
  float max = 0;
  bool is_whole = true;  ///< Every value is a whole number.

  // Shares of the cells.
  float sums_to_one = 0;
  float is_sure = 0;      ///< The best value is next to 0 or to 1.
  float is_spread = 0;    ///< The channels differ by more than probabilities can.
  float has_leader = 0;   ///< The best channel is well ahead of the next.
  float is_cold = 0;      ///< All channels are next to 0.
  float is_coherent = 0;  ///< The next cell has the same best channel, or nearly the same only value.
};

}  // namespace inferry::families::maps
