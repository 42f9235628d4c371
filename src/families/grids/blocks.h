// Finds the grids over the picture in a model's outputs, whatever their order and layout.
#pragma once

#include <span>
#include <vector>

#include "inferry/frame.h"
#include "kernels/matrix.h"

namespace inferry::families::grids {

using kernels::Matrix;

struct Grid {
  int stride = 0;
  int anchors = 1;  ///< The rows that each cell has, one after the other.
};

/// Some channels of an output.
struct Slice {
  std::size_t output = 0;
  std::size_t channel_axis = 0;
  std::size_t first_cell_axis = 0;
  std::size_t last_cell_axis = 0;
  std::int64_t channels = 0;
  std::int64_t first_channel = 0;

  Slice range(std::int64_t first, std::int64_t count) const {
    return {output, channel_axis, first_cell_axis, last_cell_axis, count, first_channel + first};
  }

  /// Whether rows and columns have an axis each. Otherwise it is a table.
  bool is_map() const { return first_cell_axis != last_cell_axis; }
};

/// Slices whose rows are the same cells: those of one grid, or of several in turn.
struct Block {
  std::vector<Grid> grids{};    ///< Empty where the rows are on no known grid.
  std::vector<Slice> slices{};  ///< As they are found, those with the fewest channels come first.
  int first_level = 0;
  int anchor = 0;  ///< Where anchors take turns in the channels, the one that these slices have.

  std::vector<std::int64_t> channels() const;
};

/// One way to see all outputs, the finest grid first.
using Blocks = std::vector<Block>;

std::int64_t row_count(std::span<const Grid> grids, Size size);
int level_count(const Blocks& blocks);

/// The ways in which each output is one grid of a run of doubling strides, with the same channels on each.
std::vector<Blocks> separate_grids(std::span<const Tensor> outputs, Size size, int anchors = 1);

/// The ways in which all outputs are tables of the same rows.
std::vector<Blocks> shared_rows(std::span<const Tensor> outputs);

/// Those of them whose rows are the cells of a run of doubling strides.
std::vector<Blocks> joined_grids(std::span<const Tensor> outputs, Size size);

/// A block for each anchor, where they take turns in the channels of the first `slices`.
Blocks split_anchors(const Blocks& blocks, int anchors, std::size_t slices);

struct Cell {
  float x = 0;  ///< Its column.
  float y = 0;
  float stride = 0;
  Size grid{};
  int level = 0;
  int anchor = 0;
};

/// The values of a block, for one picture.
struct Table {
  const Block* block = nullptr;
  Size size{};
  std::vector<Matrix> parts{};  ///< One for each slice.

  Cell cell(std::int64_t row) const;
};

/// Empty if the outputs do not have the blocks' shapes at that size.
std::vector<Table> tables_of(const Blocks& blocks, std::span<const Tensor> outputs, Size size);

}  // namespace inferry::families::grids
