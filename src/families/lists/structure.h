// What a graph, and the number of its rows, say about a list.
#pragma once

#include "families/lists/rows.h"
#include "families/recognition/family.h"

namespace inferry::families::lists {

/// Whether NMS or TopK chooses the rows.
bool is_selected(const ModelFacts& facts, const Columns& columns);

/// Whether the class is that of the best score.
bool takes_best_class(const ModelFacts& facts, const Columns& columns);

/// False if the graph joins indices and other values into a table in another order than `columns` has.
bool graph_allows(const ModelFacts& facts, const Columns& columns);

/// How many classes there are, where the class is the remainder of an index into all scores; else 0.
std::size_t classes_in_graph(const ModelFacts& facts, const Columns& columns);

/// Whether YOLO's grids over a picture of that size have so many cells. A list's usual lengths do not count.
bool counts_cells(std::int64_t rows, Size size);

/// Whether that many rows are one for each cell or anchor, rather than the best few or a DETR's queries.
inline bool is_dense(std::int64_t rows, Size size) { return rows > 2000 || counts_cells(rows, size); }

/// Whether the first axis of an output may count the objects of all pictures of a batch together.
bool has_flat_rows(std::span<const TensorInfo> outputs, const graph::Dataflow* dataflow);

}  // namespace inferry::families::lists
