// SSD and UltraFace: a table of scores that begin with the background's, and one of boxes. A DETR has the
// same shapes, but its background is last and its boxes are in no order.
#include <fmt/format.h>

#include "families/grids/priors.h"

namespace inferry::families {
namespace grids {
namespace {

enum class SsdBoxes { corners, pixel_corners, centres, offsets };

std::optional<SsdBoxes> ssd_boxes_of(const Parts& boxes) {
  if (are_corners(boxes)) {
    // A large prior reaches well beyond the picture.
    const auto is_far = [](const Matrix& part, std::int64_t row) {
      return kernels::peak_of(part, row).value > 8;
    };
    if (share_of_rows(boxes, is_far) > 0) return SsdBoxes::pixel_corners;
    // Among zeros, which are offsets too, a few rows may be in order by chance.
    if (are_mostly_within(boxes, 0, 0) ? are_probabilities(boxes) : are_mostly_within(boxes, -0.5F, 1.5F))
      return SsdBoxes::corners;
  }
  if (follows_rows(boxes) && are_mostly_within(boxes, 0, 1.5F)) return SsdBoxes::centres;
  return are_offsets(boxes) ? std::optional(SsdBoxes::offsets) : std::nullopt;
}

bool read_ssd(Attempt& attempt) {
  const Parts scores = attempt.probed(0);
  const Parts boxes = attempt.probed(1);
  // With three classes, only the background tells the scores from the boxes.
  const bool is_named = attempt.is_trusted && attempt.stated.head && scores[0].channels != 4 &&
                        are_idle(channel_range(scores, 1, scores[0].channels - 1));
  const std::optional<SsdBoxes> unit = ssd_boxes_of(boxes);
  if (!unit || !(is_named || has_background_first(scores))) return false;

  const bool has_known_priors = row_count(ultraface_priors().grids, attempt.facts.size) == boxes[0].cells;
  const bool is_on_grids = has_known_priors || follows_rows(boxes);
  if (!is_on_grids && attempt.match.clue == Clue::grid) attempt.match.clue = Clue::values;
  if (unit == SsdBoxes::offsets && !has_known_priors) {
    return attempt.refuse(
        fmt::format("its boxes are offsets from {} priors, which the file does not hold; export it with its "
                    "boxes decoded, or use --task raw",
                    boxes[0].cells));
  }
  if (unit != SsdBoxes::offsets && follows_rows(boxes, 0) && !follows_rows(boxes, 1)) {
    return attempt.refuse(
        "its boxes have y before x, and an SSD head's have x first; export it so, or use --task raw");
  }

  const auto classes = static_cast<std::size_t>(scores[0].channels - 1);
  Recipe usual{.resize = Resize::stretch,
               .color = ColorOrder::rgb,
               .mean = {{127, 127, 127}},
               .std = {{128, 128, 128}},
               .conf = 0.5F,
               .iou = 0.45F};
  if (has_known_priors && classes == 1) {
    usual.labels = {"face"};
    usual.iou = 0.3F;
  }
  attempt.assume_recipe("an SSD head", usual);
  Coding coding = without_background(attempt);
  coding.box = [unit](const Table& table, std::int64_t row) {
    const Box box = box_in(table.parts[1], row, unit != SsdBoxes::centres);
    return unit == SsdBoxes::pixel_corners ? box : scaled(box, table.size);
  };
  if (unit == SsdBoxes::offsets) use_priors(attempt, ultraface_priors(), true, coding);
  return attempt.accept(classes, coding);
}

}  // namespace
}  // namespace grids

std::vector<Match> match_ssd(const ModelFacts& facts, const Recipe& stated) {
  if (!grids::may_be(Head::ssd, facts, stated) || facts.outputs.size() != 2) return {};
  std::vector<grids::Blocks> ways;
  bool graph_agrees = false;
  for (grids::Blocks way : grids::shared_rows(facts.outputs)) {
    std::vector<grids::Slice>& slices = way[0].slices;
    for (int turn = 0; turn < 2; ++turn, std::swap(slices[0], slices[1])) {
      if (slices[0].channels < 2 || slices[1].channels != 4) continue;
      ways.push_back(way);
      // A size is its prior's times an exponential.
      const graph::Operation* boxes = facts.operation_of(facts.outputs[slices[1].output]);
      graph_agrees |= facts.comes_from(facts.outputs[slices[0].output], "Softmax") && boxes != nullptr &&
                      boxes->ends_with("Exp");
    }
  }
  return grids::match_ways(facts, stated, {Head::ssd, graph_agrees ? Clue::graph : Clue::grid}, ways,
                           grids::read_ssd);
}

}  // namespace inferry::families
