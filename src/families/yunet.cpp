// OpenCV's YuNet. Each grid has two scores, a box coded as YOLOX's are, and five landmarks.
#include <cmath>

#include "families/grids/attempt.h"

namespace inferry::families {
namespace grids {
namespace {

Box yunet_box(const Table& table, std::int64_t row) {
  const Cell cell = table.cell(row);
  const auto value = [&](int channel) { return table.parts[1].at(row, channel); };
  return from_centre((cell.x + value(0)) * cell.stride, (cell.y + value(1)) * cell.stride,
                     std::exp(value(2)) * cell.stride, std::exp(value(3)) * cell.stride);
}

bool read_yunet(Attempt& attempt) {
  // The score is the geometric mean of the class's and the objectness, so it does not matter which is which.
  // Only the objectness is low on idle cells, and it goes first to pass over them.
  const std::vector<Table> tables = tables_of(attempt.blocks, attempt.facts.probe(), attempt.facts.size);
  for (std::size_t i = 0; i < tables.size(); ++i) {
    std::vector<Slice>& slices = attempt.blocks[i].slices;
    const Parts& parts = tables[i].parts;
    const double lower = share_of_rows({parts[0]}, [&](const Matrix& first, std::int64_t row) {
      return first.at(row, 0) <= parts[1].at(row, 0);
    });
    if (lower < 0.5) std::swap(slices[0], slices[1]);
    std::swap(slices[1], slices[2]);
  }
  const Parts objectness = attempt.probed(0);
  const Parts boxes = attempt.probed(1);
  if (!attempt.settle_sigmoid(objectness)) return false;
  const bool are_raw = attempt.match.defaults.activation == Activation::sigmoid;
  const bool are_usual = are_idle(objectness) && (are_raw || are_probabilities(attempt.probed(2))) &&
                         are_mostly_within(boxes, -8, 8) && !follows_rows(boxes) &&
                         are_mostly_within(attempt.probed(3), -24, 24);
  if (!are_usual && !attempt.is_trusted) return false;

  attempt.assume_recipe("a YuNet head", {.resize = Resize::letterbox,
                                         .align = Alignment::top_left,
                                         .pad = 0,
                                         .color = ColorOrder::bgr,
                                         .mean = {{0, 0, 0}},
                                         .std = {{1, 1, 1}},
                                         .labels = {"face"},
                                         .conf = 0.7F,
                                         .iou = 0.3F});
  const auto score = [are_raw](const Table& table, const kernels::Peak& gate) {
    const float other = table.parts[2].at(gate.cell, 0);
    return kernels::Peak{gate.cell, 0,
                         std::sqrt(std::max(gate.value * (are_raw ? sigmoid(other) : other), 0.0F))};
  };
  return attempt.accept(1, {2, score, yunet_box, from_cell_corner});
}

}  // namespace
}  // namespace grids

std::vector<Match> match_yunet(const ModelFacts& facts, const Recipe& stated) {
  if (!grids::may_be(Head::yunet, facts, stated)) return {};
  std::vector<grids::Blocks> ways = grids::separate_grids(facts.outputs, facts.size);
  std::erase_if(ways, [](const grids::Blocks& way) {
    return way.size() < 2 || way[0].channels() != std::vector<std::int64_t>{1, 1, 4, 10};
  });
  const Clue clue = grids::ends_in_sigmoids(facts, facts.outputs.size() / 2) ? Clue::graph : Clue::grid;
  return grids::match_ways(facts, stated, {Head::yunet, clue, 5}, ways, grids::read_yunet);
}

}  // namespace inferry::families
