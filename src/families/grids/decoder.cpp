#include "families/grids/decoder.h"

#include <cmath>
#include <limits>

#include "core/error.h"

namespace inferry::families::grids {
namespace {

/// In the stored unit, and a little low, so that rounding loses nothing.
float gate_threshold(float probability, Activation activation) {
  if (probability <= 0 || activation == Activation::softmax) return std::numeric_limits<float>::lowest();
  const float least = probability * 0.999F;
  return activation == Activation::sigmoid ? std::log(least / (1 - least)) : least;
}

struct GridDecoder {
  Blocks blocks;
  Coding coding;
  Selection selection;
  Activation activation;
  TaskKind task;

  void operator()(std::span<const Tensor> outputs, const ImageTransform& transform, Result& result) const {
    const std::vector<Table> tables = tables_of(blocks, outputs, transform.tensor);
    if (tables.empty()) fail("its outputs no longer have the shapes of its head; check --size and --head");
    const float least = gate_threshold(std::pow(selection.conf(), coding.gate_power), activation);

    std::vector<kernels::Candidate> candidates;
    for (int index = 0; index < std::ssize(tables); ++index) {
      const Table& table = tables[index];
      for (kernels::Peak best : kernels::find_peaks(table.parts[0], least)) {
        if (activation == Activation::sigmoid) best.value = sigmoid(best.value);
        if (coding.score) best = coding.score(table, best);
        if (!selection.wants(best.value, best.channel)) continue;
        candidates.push_back({coding.box(table, best.cell), best.value, best.channel, index, best.cell});
      }
    }
    if (!coding.landmarks) return selection.report(candidates, transform, result);
    PartsReader reader(task, 2, outputs.back(), transform);
    selection.report(
        candidates, transform, result, [&](const kernels::Candidate& found, Detection& detection) {
          const Table& table = tables[found.level];
          reader.add(table.parts.back(), found.cell, coding.landmarks(table, found.cell), detection);
        });
  }
};

}  // namespace

Decoder decoder_of(const Blocks& blocks, const Coding& coding, std::size_t classes, const Recipe& recipe) {
  return GridDecoder{blocks, coding, Selection(recipe, classes), recipe.activation.value(),
                     recipe.task.value()};
}

float softmax_of(const Matrix& logits, std::int64_t row, float logit) {
  float total = 0;
  for (std::int64_t channel = 0; channel < logits.channels; ++channel)
    total += std::exp(logits.at(row, channel) - logit);
  return 1 / total;
}

kernels::Peak best_of_softmax(const Matrix& classes, std::int64_t row, bool are_raw) {
  kernels::Peak best = kernels::peak_of(classes, row);
  if (are_raw) best.value = softmax_of(classes, row, best.value);
  return best;
}

KeypointCoding from_cell_corner(const Table& table, std::int64_t row) {
  const Cell cell = table.cell(row);
  return {.scale = {cell.stride, cell.stride}, .origin = {cell.x * cell.stride, cell.y * cell.stride}};
}

}  // namespace inferry::families::grids
