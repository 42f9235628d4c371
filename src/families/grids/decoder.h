#pragma once

#include "families/decoding/object_parts.h"
#include "families/decoding/selection.h"
#include "families/grids/blocks.h"
#include "kernels/peaks.h"

namespace inferry::families::grids {

/// How a family's rows become objects. A table's first part has scores, its second boxes, its last landmarks.
struct Coding {
  /// A row is looked at only if its first part, as a probability, is over `conf` to this power.
  float gate_power = 1;

  /// The class and score, from the first part's peak as a probability. Without it, they are that peak.
  std::function<kernels::Peak(const Table& table, const kernels::Peak& gate)> score{};

  /// In the tensor's pixels.
  std::function<Box(const Table& table, std::int64_t row)> box{};

  std::function<KeypointCoding(const Table& table, std::int64_t row)> landmarks{};
};

/// The recipe's activation is that of the first part. A softmax is left to `Coding::score`.
Decoder decoder_of(const Blocks& blocks, const Coding& coding, std::size_t classes, const Recipe& recipe);

/// What a softmax over the row makes of one of its logits.
float softmax_of(const Matrix& logits, std::int64_t row, float logit);

/// The best class of a row, whose values are a softmax's inputs or its results.
kernels::Peak best_of_softmax(const Matrix& classes, std::int64_t row, bool are_raw);

/// From a point and its distances to the left, top, right and bottom.
inline Box from_distances(float x, float y, const Box& sides, float unit) {
  return {x - sides.x1 * unit, y - sides.y1 * unit, x + sides.x2 * unit, y + sides.y2 * unit};
}

/// Landmarks that count strides from their cell's corner.
KeypointCoding from_cell_corner(const Table& table, std::int64_t row);

}  // namespace inferry::families::grids
