#include "families/lists/structure.h"

#include <algorithm>

namespace inferry::families::lists {
namespace {

using graph::Operation;

/// Vendors' operators have names such as EfficientNMS_TRT.
bool selects_rows(std::string_view op) {
  return op == "TopK" || op == "NonMaxSuppression" || op.find("NMS") != std::string_view::npos;
}

bool ends_in_selection(const Operation& output) {
  return std::ranges::any_of(output.tail(), [](const Operation* one) { return selects_rows(one->op); });
}

enum class Holds { indices, values, either };

Holds held_by(std::string_view op) {
  if (op == "NonMaxSuppression" || op == "ArgMax" || op == "Mod") return Holds::indices;
  return op == "Constant" || op == "TopK" ? Holds::either : Holds::values;
}

/// The runs of indices and of other values in a row, from its first channel.
std::vector<Holds> runs_in(const Columns& columns) {
  using enum Holds;
  if (!columns.has_picture_index)
    return columns.classes.channel == 0 ? std::vector{indices, values} : std::vector{values, indices};
  return columns.classes.channel < columns.scores.channel ? std::vector{indices, values, indices, values}
                                                          : std::vector{indices, values, indices};
}

std::optional<double> only_number(const Operation& operation) {
  const Operation& source = operation.source();
  return source.op == "Constant" && source.numbers.size() == 1 ? std::optional(source.numbers[0])
                                                               : std::nullopt;
}

}  // namespace

bool is_selected(const ModelFacts& facts, const Columns& columns) {
  const Operation* boxes = facts.operation_of(facts.outputs[columns.boxes.output]);
  if (boxes != nullptr && ends_in_selection(*boxes)) return true;
  // TensorFlow loops over the pictures of a batch, and the dataflow does not enter subgraphs.
  const bool is_hidden = boxes == nullptr || boxes->ends_with("Loop") || boxes->ends_with("If");
  return is_hidden && std::ranges::any_of(facts.traits.ops, selects_rows);
}

bool takes_best_class(const ModelFacts& facts, const Columns& columns) {
  const auto origins = facts.origins(facts.outputs[columns.classes.output]);
  return !origins.empty() && origins.back() == "ArgMax";
}

bool graph_allows(const ModelFacts& facts, const Columns& columns) {
  const auto origins = facts.origins(facts.outputs[columns.boxes.output]);
  if (!columns.is_joined() || origins.size() < 2 || !columns.reads_all() ||
      std::ranges::count(origins, Holds::indices, held_by) == 0) {
    return true;
  }
  // `ends[i]` says whether the pieces so far can make up the first i runs.
  const std::vector<Holds> runs = runs_in(columns);
  std::vector<bool> ends(runs.size() + 1);
  ends[0] = true;
  for (const std::string& origin : origins) {
    const Holds piece = held_by(origin);
    for (std::size_t i = runs.size(); i > 0; --i)
      ends[i] = (ends[i] || ends[i - 1]) && (piece == Holds::either || piece == runs[i - 1]);
    ends[0] = false;
  }
  return ends.back();
}

std::size_t classes_in_graph(const ModelFacts& facts, const Columns& columns) {
  const Operation* found = facts.operation_of(facts.outputs[columns.classes.output]);
  if (found == nullptr) return 0;
  found = &found->source();
  if (columns.is_joined() && found->op == "Concat" && !found->inputs.empty())
    found = &(columns.classes.channel == 0 ? found->inputs.front() : found->inputs.back())->source();
  if (found->input(0).source().op != "TopK") return 0;

  std::optional<double> classes;
  const Operation& second = found->input(1).source();
  if (found->op == "Mod") classes = only_number(second);
  // The remainder is also written as index - index / classes * classes.
  if (found->op == "Sub" && second.op == "Mul") classes = only_number(second.input(1));
  return classes >= 1 && classes < 1e6 ? static_cast<std::size_t>(*classes) : 0;
}

bool counts_cells(std::int64_t rows, Size size) {
  if (rows < 64 || rows == 100 || rows == 300) return false;
  for (const int finest : {4, 8, 16}) {
    std::int64_t cells = 0;
    for (int stride = finest; stride <= 128; stride *= 2) {
      cells += std::int64_t{(size.width + stride - 1) / stride} * ((size.height + stride - 1) / stride);
      if (stride >= 32 && (rows == cells || rows == 3 * cells)) return true;
    }
  }
  return false;
}

bool has_flat_rows(std::span<const TensorInfo> outputs, const graph::Dataflow* dataflow) {
  const auto has_rank_one = [](const TensorInfo& output) { return output.shape.size() == 1; };
  return std::ranges::any_of(outputs, [&](const TensorInfo& output) {
    if (output.shape.size() != 2 || output.shape[0] != dynamic) return false;
    const Operation* last = dataflow == nullptr ? nullptr : dataflow->find(output.name);
    if (last != nullptr && last->ends_with("NonMaxSuppression")) return true;
    const std::int64_t channels = output.shape[1];
    if (channels == 4 || channels == 5) return std::ranges::any_of(outputs, has_rank_one);
    // A classifier of six or seven classes has the same shape, but one layer computes them all.
    return (channels == 6 || channels == 7) &&
           (last == nullptr || last->ends_with("Concat") || ends_in_selection(*last));
  });
}

}  // namespace inferry::families::lists
