// FastestDet: one grid, with an objectness, a raw box and softmaxed classes.
#include <cmath>

#include "families/grids/attempt.h"

namespace inferry::families {
namespace grids {
namespace {

/// The score is the objectness to this power, times the class's probability to the rest of 1.
constexpr float fastestdet_weight = 0.6F;

Box fastestdet_box(const Table& table, std::int64_t row) {
  const Cell cell = table.cell(row);
  const auto value = [&](int channel) { return table.parts[1].at(row, channel); };
  return scaled(from_centre((cell.x + std::tanh(value(0))) / static_cast<float>(cell.grid.width),
                            (cell.y + std::tanh(value(1))) / static_cast<float>(cell.grid.height),
                            sigmoid(value(2)), sigmoid(value(3))),
                table.size);
}

bool read_fastestdet(Attempt& attempt) {
  std::vector<Slice>& slices = attempt.blocks[0].slices;
  const Slice all = slices[0];
  // A map of semantic classes is softmaxed too, but over all its channels.
  const Parts whole = attempt.probed(0);
  const bool is_semantic =
      are_probabilities(whole) && share_of_rows(whole, [](const Matrix& part, std::int64_t row) {
                                    return sum_of_row(part, row) > 1.5F;
                                  }) == 0;
  slices = {all.range(0, 1), all.range(1, 4), all.range(5, all.channels - 5)};
  const Parts objectness = attempt.probed(0);
  if (!attempt.settle_sigmoid(objectness)) return false;
  const bool are_usual = are_probabilities(objectness) && are_idle(objectness) && !is_semantic &&
                         are_mostly_within(attempt.probed(1), -16, 16) && are_softmaxed(attempt.probed(2));
  if (!are_usual && !attempt.is_trusted) return false;

  attempt.assume_recipe("a FastestDet head", {.resize = Resize::stretch,
                                              .color = ColorOrder::bgr,
                                              .mean = {{0, 0, 0}},
                                              .std = {{255, 255, 255}},
                                              .conf = 0.65F,
                                              .iou = 0.45F});
  const auto score = [are_raw = !are_probabilities(attempt.probed(2))](const Table& table,
                                                                       const kernels::Peak& gate) {
    kernels::Peak best = best_of_softmax(table.parts[2], gate.cell, are_raw);
    best.value = std::pow(std::max(gate.value, 0.0F), fastestdet_weight) *
                 std::pow(std::max(best.value, 0.0F), 1 - fastestdet_weight);
    return best;
  };
  return attempt.accept(all.channels - 5, {1 / fastestdet_weight, score, fastestdet_box});
}

}  // namespace
}  // namespace grids

std::vector<Match> match_fastestdet(const ModelFacts& facts, const Recipe& stated) {
  if (!grids::may_be(Head::fastestdet, facts, stated) || facts.outputs.size() != 1) return {};
  std::vector<grids::Blocks> ways = grids::separate_grids(facts.outputs, facts.size);
  std::erase_if(ways, [](const grids::Blocks& way) { return way[0].slices[0].channels < 6; });
  const bool graph_agrees = grids::joins(facts, {"Sigmoid", "Conv", "Softmax"});
  return grids::match_ways(facts, stated, {Head::fastestdet, graph_agrees ? Clue::graph : Clue::grid}, ways,
                           grids::read_fastestdet);
}

}  // namespace inferry::families
