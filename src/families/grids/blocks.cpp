#include "families/grids/blocks.h"

#include <algorithm>
#include <map>

namespace inferry::families::grids {
namespace {

constexpr int finest_stride = 4;
constexpr int coarsest_stride = 128;

Size grid_size(Size size, int stride) {
  return {(size.width + stride - 1) / stride, (size.height + stride - 1) / stride};
}

std::int64_t rows_in(const Grid& grid, Size size) {
  const Size cells = grid_size(size, grid.stride);
  return std::int64_t{cells.width} * cells.height * grid.anchors;
}

/// An output as a table. It may lack the batch's axis, and converters for NPUs add a fourth.
std::optional<Slice> as_table(std::span<const Tensor> outputs, std::size_t index, bool channels_last) {
  const Shape& shape = outputs[index].shape;
  if (shape.size() < 2 || shape.size() > 4 || (shape.size() > 2 && shape[0] != 1)) return std::nullopt;
  if (shape.size() == 4 && shape[1] != 1 && shape[3] != 1) return std::nullopt;
  const std::size_t first = shape.size() == 4 && shape[1] != 1 ? 1 : shape.size() - 2;
  const std::size_t cells = channels_last ? first : first + 1;
  const std::size_t channels = channels_last ? first + 1 : first;
  if (shape[cells] < 1 || shape[channels] < 1) return std::nullopt;
  return Slice{index, channels, cells, cells, shape[channels]};
}

std::optional<Slice> as_map(std::span<const Tensor> outputs, std::size_t index, bool channels_last) {
  const Shape& shape = outputs[index].shape;
  const std::size_t channels = channels_last ? 3 : 1;
  const std::size_t rows = channels_last ? 1 : 2;
  if (shape.size() != 4 || shape[0] != 1 || shape[channels] < 1) return std::nullopt;
  return Slice{index, channels, rows, rows + 1, shape[channels]};
}

bool covers(const Slice& slice, const Shape& shape, const Grid& grid, Size size) {
  if (!slice.is_map()) return shape[slice.first_cell_axis] == rows_in(grid, size);
  const Size cells = grid_size(size, grid.stride);
  return grid.anchors == 1 && shape[slice.first_cell_axis] == cells.height &&
         shape[slice.last_cell_axis] == cells.width;
}

/// All outputs have one layout, for one alone may fit both: SCRFD's landmarks can be [1,20,20,20].
Blocks grids_in_layout(std::span<const Tensor> outputs, Size size, int anchors, bool are_maps,
                       bool channels_last) {
  std::map<int, std::vector<Slice>> by_stride;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto slice = are_maps ? as_map(outputs, i, channels_last) : as_table(outputs, i, channels_last);
    if (!slice) return {};
    int stride = finest_stride;
    while (!covers(*slice, outputs[i].shape, {stride, anchors}, size)) {
      if ((stride *= 2) > coarsest_stride) return {};
    }
    by_stride[stride].push_back(*slice);
  }
  Blocks blocks;
  for (auto& [stride, slices] : by_stride) {
    std::ranges::stable_sort(slices, {}, &Slice::channels);
    const Block block{{{stride, anchors}}, slices, static_cast<int>(blocks.size())};
    if (!blocks.empty() &&
        (stride != 2 * blocks.back().grids[0].stride || block.channels() != blocks.back().channels()))
      return {};
    blocks.push_back(block);
  }
  return blocks;
}

std::vector<Grid> grids_with_rows(std::int64_t rows, Size size) {
  for (const int finest : {8, 16, finest_stride}) {
    std::vector<Grid> run{{finest}};
    while (run.back().stride < coarsest_stride) {
      run.push_back({2 * run.back().stride});
      if (row_count(run, size) == rows) return run;
    }
  }
  return {};
}

}  // namespace

std::vector<std::int64_t> Block::channels() const {
  std::vector<std::int64_t> counts(slices.size());
  std::ranges::transform(slices, counts.begin(), &Slice::channels);
  return counts;
}

std::int64_t row_count(std::span<const Grid> grids, Size size) {
  std::int64_t rows = 0;
  for (const Grid& grid : grids) rows += rows_in(grid, size);
  return rows;
}

int level_count(const Blocks& blocks) {
  return blocks.back().first_level + static_cast<int>(blocks.back().grids.size());
}

std::vector<Blocks> separate_grids(std::span<const Tensor> outputs, Size size, int anchors) {
  std::vector<Blocks> ways{grids_in_layout(outputs, size, anchors, true, false),
                           grids_in_layout(outputs, size, anchors, true, true),
                           grids_in_layout(outputs, size, anchors, false, true),
                           grids_in_layout(outputs, size, anchors, false, false)};
  std::erase_if(ways, [](const Blocks& way) { return way.empty(); });
  return ways;
}

std::vector<Blocks> shared_rows(std::span<const Tensor> outputs) {
  std::vector<Blocks> ways;
  for (const bool channels_last : {true, false}) {
    const auto first = outputs.empty() ? std::nullopt : as_table(outputs, 0, channels_last);
    if (!first) break;
    const std::int64_t rows = outputs[0].shape[first->first_cell_axis];
    Block block;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      auto slice = as_table(outputs, i, channels_last);
      if (slice && outputs[i].shape[slice->first_cell_axis] != rows)
        slice = as_table(outputs, i, !channels_last);
      if (slice && outputs[i].shape[slice->first_cell_axis] == rows) block.slices.push_back(*slice);
    }
    std::ranges::stable_sort(block.slices, {}, &Slice::channels);
    if (block.slices.size() == outputs.size()) ways.push_back({block});
  }
  return ways;
}

std::vector<Blocks> joined_grids(std::span<const Tensor> outputs, Size size) {
  std::vector<Blocks> ways = shared_rows(outputs);
  for (Blocks& way : ways) {
    const Slice& slice = way[0].slices[0];
    way[0].grids = grids_with_rows(outputs[slice.output].shape[slice.first_cell_axis], size);
  }
  std::erase_if(ways, [](const Blocks& way) { return way[0].grids.empty(); });
  return ways;
}

Blocks split_anchors(const Blocks& blocks, int anchors, std::size_t slices) {
  Blocks each;
  for (const Block& block : blocks) {
    for (int anchor = 0; anchor < anchors; ++anchor) {
      Block& own = each.emplace_back(block);
      own.anchor = anchor;
      for (Slice& slice : std::span(own.slices).first(slices))
        slice = slice.range(anchor * (slice.channels / anchors), slice.channels / anchors);
    }
  }
  return each;
}

Cell Table::cell(std::int64_t row) const {
  std::size_t level = 0;
  for (; row >= rows_in(block->grids.at(level), size); ++level) row -= rows_in(block->grids[level], size);
  const Grid& grid = block->grids[level];
  const Size cells = grid_size(size, grid.stride);
  const std::int64_t x = row / grid.anchors % cells.width;
  const std::int64_t y = row / grid.anchors / cells.width;
  return {static_cast<float>(x),
          static_cast<float>(y),
          static_cast<float>(grid.stride),
          cells,
          block->first_level + static_cast<int>(level),
          block->anchor + static_cast<int>(row % grid.anchors)};
}

std::vector<Table> tables_of(const Blocks& blocks, std::span<const Tensor> outputs, Size size) {
  std::vector<Table> tables;
  tables.reserve(blocks.size());
  for (const Block& block : blocks) {
    Table& table = tables.emplace_back(Table{&block, size});
    table.parts.reserve(block.slices.size());
    for (const Slice& slice : block.slices) {
      const Tensor& output = outputs[slice.output];
      if (output.shape.size() <= std::max(slice.channel_axis, slice.last_cell_axis)) return {};
      const Matrix all = Matrix::of(output, slice.channel_axis, slice.first_cell_axis, slice.last_cell_axis);
      table.parts.push_back(all.channel_range(slice.first_channel, slice.channels));
      const std::int64_t rows = block.grids.empty() ? table.parts[0].cells : row_count(block.grids, size);
      if (all.cells != rows || all.channels < slice.first_channel + slice.channels) return {};
    }
  }
  return tables;
}

}  // namespace inferry::families::grids
