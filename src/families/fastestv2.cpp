// Yolo-FastestV2. A cell has the boxes of its anchors, then their objectnesses, then softmaxed classes that
// they share. Boxes are coded as YOLOv5's are.
#include <fmt/format.h>

#include "families/grids/attempt.h"

namespace inferry::families {
namespace grids {
namespace {

/// The anchors of a cell: three, unless the user gives another number for each grid.
int fastestv2_anchors(const Blocks& blocks, const Recipe& stated) {
  const auto numbers = static_cast<int>(stated.anchors.size());
  const int for_one = 2 * level_count(blocks);
  return numbers > 0 && numbers % for_one == 0 ? numbers / for_one : 3;
}

/// Gives each block the slices of objectnesses, boxes and classes. Cut before their activations, they are
/// apart.
bool slice_fastestv2(Blocks& blocks, std::int64_t anchors) {
  for (Block& block : blocks) {
    std::vector<Slice>& slices = block.slices;
    if (const Slice all = slices[0]; slices.size() == 1 && all.channels > 5 * anchors) {
      slices = {all.range(4 * anchors, anchors), all.range(0, 4 * anchors),
                all.range(5 * anchors, all.channels - 5 * anchors)};
      continue;
    }
    const auto is_one = [&](std::int64_t channels) {
      return std::ranges::count(slices, channels, &Slice::channels) == 1;
    };
    // With one anchor, those are YOLOX's.
    if (slices.size() != 3 || anchors == 1 || !is_one(anchors) || !is_one(4 * anchors)) return false;
    std::stable_partition(slices.begin(), slices.end(), [&](const Slice& slice) {
      return slice.channels == anchors || slice.channels == 4 * anchors;
    });
  }
  return true;
}

struct Fastestv2Boxes {
  std::vector<float> anchors;
  int per_cell;
  bool are_raw;

  Box operator()(const Table& table, std::int64_t row) const {
    const Cell cell = table.cell(row);
    const auto doubled = [&](int channel) {
      const float value = table.parts[1].at(row, channel);
      return 2 * (are_raw ? sigmoid(value) : value);
    };
    const int anchor = 2 * (cell.level * per_cell + cell.anchor);
    return from_centre((cell.x + doubled(0) - 0.5F) * cell.stride, (cell.y + doubled(1) - 0.5F) * cell.stride,
                       doubled(2) * doubled(2) * anchors[anchor],
                       doubled(3) * doubled(3) * anchors[anchor + 1]);
  }
};

bool read_fastestv2(Attempt& attempt) {
  const auto anchors = static_cast<int>(attempt.blocks[0].slices[0].channels);
  const Parts objectness = attempt.probed(0);
  const Parts boxes = attempt.probed(1);
  const Parts classes = attempt.probed(2);
  if (!attempt.settle_sigmoid(objectness)) return false;
  const bool are_raw = attempt.match.defaults.activation == Activation::sigmoid;
  const bool are_apart = attempt.blocks[0].slices[0].output != attempt.blocks[0].slices[1].output;
  // Were there fewer anchors, the last one's centre would be scores.
  const bool are_alike =
      are_idle(channel_range(boxes, 0, 2)) == are_idle(channel_range(boxes, 4L * (anchors - 1), 2));
  // Other families' tables have as many rows, and one of those may add up to 1 by chance.
  const auto is_filled = [](const Matrix& part, std::int64_t row) { return sum_of_row(part, row) > 0; };
  const bool has_classes = attempt.blocks[0].slices[0].is_map() || share_of_rows(classes, is_filled) > 0.5;
  const bool are_usual = are_probabilities(objectness)
                             ? are_idle(objectness) && are_probabilities(boxes) && are_alike && has_classes &&
                                   are_softmaxed(classes)
                             : are_apart && are_mostly_within(boxes, -8, 8);
  if (!are_usual && !attempt.is_trusted) return false;
  if (!are_usual && !are_raw && !are_softmaxed(classes)) {
    attempt.refuse(
        fmt::format("its channels after those of {} anchors are no softmaxed classes; give --anchors a width "
                    "and a height for each anchor of each grid",
                    anchors));
  }

  attempt.assume_recipe("a Yolo-FastestV2 head", {.resize = Resize::stretch,
                                                  .color = ColorOrder::bgr,
                                                  .mean = {{0, 0, 0}},
                                                  .std = {{255, 255, 255}},
                                                  .conf = 0.3F,
                                                  .iou = 0.4F});
  attempt.assume_anchors(
      "Yolo-FastestV2",
      {12.64F, 19.39F, 37.88F, 51.48F, 55.71F, 138.31F, 126.91F, 78.23F, 131.57F, 214.55F, 279.92F, 258.87F},
      static_cast<std::size_t>(anchors) * level_count(attempt.blocks));
  attempt.blocks = split_anchors(attempt.blocks, anchors, 2);
  const auto score = [need_softmax = !are_probabilities(classes)](const Table& table,
                                                                  const kernels::Peak& gate) {
    kernels::Peak best = best_of_softmax(table.parts[2], gate.cell, need_softmax);
    best.value *= gate.value;
    return best;
  };
  return attempt.accept(
      classes[0].channels,
      {.score = score, .box = Fastestv2Boxes{attempt.match.defaults.anchors, anchors, are_raw}});
}

}  // namespace
}  // namespace grids

std::vector<Match> match_fastestv2(const ModelFacts& facts, const Recipe& stated) {
  if (!grids::may_be(Head::fastestv2, facts, stated)) return {};
  std::vector<grids::Blocks> found = grids::separate_grids(facts.outputs, facts.size);
  std::ranges::move(grids::joined_grids(facts.outputs, facts.size), std::back_inserter(found));
  std::vector<grids::Blocks> ways;
  for (const grids::Blocks& way : found) {
    // The usual count comes second, so that a wrong number of anchors is named as the cause.
    for (const int anchors : {grids::fastestv2_anchors(way, stated), 3}) {
      grids::Blocks sliced = way;
      if (grids::level_count(way) >= 2 && grids::slice_fastestv2(sliced, anchors)) ways.push_back(sliced);
      if (anchors == 3) break;
    }
  }
  const bool graph_agrees = grids::joins(facts, {"Sigmoid", "Sigmoid", "Softmax"});
  return grids::match_ways(facts, stated, {Head::fastestv2, graph_agrees ? Clue::graph : Clue::grid}, ways,
                           grids::read_fastestv2);
}

}  // namespace inferry::families
