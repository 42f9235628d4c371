// Outputs seen as rows of a box, a score and a class, wherever an exporter has put those.
#pragma once

#include <span>

#include "kernels/matrix.h"

namespace inferry::families::lists {

struct Column {
  std::size_t output = 0;
  std::int64_t channel = 0;
};

/// One way to find rows in a model's outputs.
struct Columns {
  Column boxes{};  ///< The first of four.
  Column scores{};
  Column classes{};
  bool has_picture_index = false;             ///< Before the box: which picture of a batch the row is of.
  std::optional<std::size_t> count{};         ///< The output that says how many rows are used.
  std::optional<std::size_t> class_scores{};  ///< One with each row's score for every class.

  /// What it does not account for.
  std::vector<std::size_t> unread_outputs{};
  std::int64_t unread_channels = 0;

  bool is_joined() const { return classes.output == boxes.output; }
  bool reads_all() const { return unread_outputs.empty() && unread_channels == 0; }
};

/// The used rows of one picture. `boxes`, `scores` and `classes` have as many cells.
struct Rows {
  kernels::Matrix table{};  ///< All channels of the output that has the boxes.
  kernels::Matrix boxes{};
  kernels::Matrix scores{};
  kernels::Matrix classes{};
  double count = 0;  ///< As the model gives it, which may be more than it has room for.

  static Rows of(std::span<const Tensor> outputs, const Columns& columns);

  std::int64_t size() const { return boxes.cells; }
};

/// [N,C], behind any axes of 1.
bool is_table(const Tensor& tensor);
std::int64_t rows_in(const Tensor& table);
kernels::Matrix matrix_of(const Tensor& table);

/// Whether it has one number for each of so many rows.
bool is_column(const Tensor& tensor, std::int64_t rows);

/// Whether it can hold more than whole numbers.
inline bool holds_reals(const Tensor& tensor) { return is_float(tensor.type) || tensor.quantization; }

/// Completes `columns` with the count, if one of the other outputs can be it, and lists the rest as unread.
Columns with_other_outputs(Columns columns, std::span<const Tensor> outputs);

/// The ways to read a table whose rows begin with the six or seven channels of `order`.
std::vector<Columns> joined_columns(std::span<const Tensor> outputs, const Columns& order);

/// The ways to read boxes, scores and classes from an output each.
std::vector<Columns> separate_columns(std::span<const Tensor> outputs);

/// x1, y1, x2, y2, score, class.
inline Columns box_score_class() { return {.scores = {0, 4}, .classes = {0, 5}}; }

}  // namespace inferry::families::lists
