#include "families/lists/rows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.h"

namespace inferry::families::lists {
namespace {

using kernels::Matrix;

/// As many as TensorFlow's object detection API has, with masks. It bounds the ways to read them.
constexpr std::size_t most_list_outputs = 10;

std::int64_t channels_needed(const Columns& columns) {
  std::int64_t needed = columns.boxes.channel + 4;
  for (const Column& column : {columns.scores, columns.classes}) {
    if (column.output == columns.boxes.output) needed = std::max(needed, column.channel + 1);
  }
  return needed;
}

Matrix column_of(const Tensor& tensor) {
  if (tensor.shape.empty() || tensor.element_count() == 0) return {};
  const auto axis = static_cast<std::size_t>(std::ranges::max_element(tensor.shape) - tensor.shape.begin());
  return Matrix::of(tensor, axis, axis, axis).channel_range(0, 1);
}

}  // namespace

bool is_table(const Tensor& tensor) {
  const Shape& shape = tensor.shape;
  return shape.size() >= 2 &&
         std::all_of(shape.begin(), shape.end() - 2, [](std::int64_t axis) { return axis == 1; });
}

std::int64_t rows_in(const Tensor& table) { return table.shape[table.shape.size() - 2]; }

Matrix matrix_of(const Tensor& table) {
  const std::size_t last = table.shape.size() - 1;
  return Matrix::of(table, last, last - 1, last - 1);
}

bool is_column(const Tensor& tensor, std::int64_t rows) {
  return std::ranges::count(tensor.shape, rows) > 0 && std::cmp_equal(tensor.element_count(), rows);
}

Rows Rows::of(std::span<const Tensor> outputs, const Columns& columns) {
  const Tensor& table = outputs[columns.boxes.output];
  if (table.element_count() == 0) return {};
  if (!is_table(table) || table.shape.back() < channels_needed(columns))
    fail("it gave {} where it had given rows of boxes; use --task raw", describe(table));

  Rows rows{matrix_of(table)};
  const auto read = [&](const Column& column) {
    return column.output == columns.boxes.output ? rows.table.channel_range(column.channel, 1)
                                                 : column_of(outputs[column.output]);
  };
  rows.boxes = rows.table.channel_range(columns.boxes.channel, 4);
  rows.scores = read(columns.scores);
  rows.classes = read(columns.classes);
  std::int64_t used = std::min({rows.boxes.cells, rows.scores.cells, rows.classes.cells});
  rows.count = static_cast<double>(used);
  if (columns.count && outputs[*columns.count].element_count() > 0) {
    const Tensor& count = outputs[*columns.count];
    rows.count = load_value(count.data, count.type, count.quantization);
    if (rows.count < static_cast<double>(used)) used = std::llround(std::max(rows.count, 0.0));
  }
  rows.boxes.cells = rows.scores.cells = rows.classes.cells = used;
  return rows;
}

Columns with_other_outputs(Columns columns, std::span<const Tensor> outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (i == columns.boxes.output || i == columns.scores.output || i == columns.classes.output) continue;
    if (!columns.count && outputs[i].element_count() == 1) {
      columns.count = i;
    } else {
      columns.unread_outputs.push_back(i);
    }
  }
  return columns;
}

std::vector<Columns> joined_columns(std::span<const Tensor> outputs, const Columns& order) {
  std::vector<Columns> ways;
  for (std::size_t i = 0; i < outputs.size() && outputs.size() <= most_list_outputs; ++i) {
    const Tensor& table = outputs[i];
    if (!is_table(table) || !holds_reals(table) || table.shape.back() < channels_needed(order)) continue;
    Columns columns = order;
    columns.boxes.output = columns.scores.output = columns.classes.output = i;
    columns.unread_channels = table.shape.back() - channels_needed(order);
    ways.push_back(with_other_outputs(columns, outputs));
  }
  return ways;
}

std::vector<Columns> separate_columns(std::span<const Tensor> outputs) {
  std::vector<Columns> ways;
  for (std::size_t boxes = 0; boxes < outputs.size() && outputs.size() <= most_list_outputs; ++boxes) {
    if (!is_table(outputs[boxes]) || outputs[boxes].shape.back() != 4) continue;
    const std::int64_t rows = rows_in(outputs[boxes]);
    for (std::size_t scores = 0; scores < outputs.size(); ++scores) {
      if (scores == boxes || !is_column(outputs[scores], rows) || !holds_reals(outputs[scores])) continue;
      for (std::size_t classes = 0; classes < outputs.size(); ++classes) {
        if (classes != boxes && classes != scores && is_column(outputs[classes], rows))
          ways.push_back(with_other_outputs({{boxes}, {scores}, {classes}}, outputs));
      }
    }
  }
  return ways;
}

}  // namespace inferry::families::lists
