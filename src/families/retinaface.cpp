// RetinaFace: tables of scores after the background's, and of a box and five landmarks as offsets from
// priors.
#include <fmt/format.h>

#include "families/grids/priors.h"

namespace inferry::families {
namespace grids {
namespace {

bool read_retinaface(Attempt& attempt) {
  const Parts boxes = attempt.probed(1);
  const bool are_usual = has_background_first(attempt.probed(0)) && are_offsets(boxes) &&
                         are_mostly_within(attempt.probed(2), -24, 24);
  if (!are_usual && !attempt.is_trusted) return false;
  if (follows_rows(boxes)) {
    return attempt.refuse(
        "its boxes are decoded, and RetinaFace's head has offsets from priors; export it without the "
        "decoding, or use --task raw");
  }
  // Its author's smaller models have UltraFace's priors.
  const auto fits = [&](const Priors& priors) {
    return row_count(priors.grids, attempt.facts.size) == boxes[0].cells;
  };
  const Priors& priors = fits(retinaface_priors()) ? retinaface_priors() : ultraface_priors();
  if (!fits(priors)) {
    return attempt.refuse(
        fmt::format("its boxes are offsets from {} priors, which are not RetinaFace's and which the file "
                    "does not hold; use --task raw, or a plugin's task",
                    boxes[0].cells));
  }
  attempt.assume_recipe("a RetinaFace head", {.resize = Resize::letterbox,
                                              .color = ColorOrder::bgr,
                                              .mean = {{104, 117, 123}},
                                              .std = {{1, 1, 1}},
                                              .labels = {"face"},
                                              .conf = 0.5F,
                                              .iou = 0.4F});
  Coding coding = without_background(attempt);
  use_priors(attempt, priors, false, coding);
  return attempt.accept(1, coding);
}

}  // namespace
}  // namespace grids

std::vector<Match> match_retinaface(const ModelFacts& facts, const Recipe& stated) {
  if (!grids::may_be(Head::retinaface, facts, stated)) return {};
  std::vector<grids::Blocks> ways = grids::shared_rows(facts.outputs);
  std::erase_if(ways, [](const grids::Blocks& way) {
    return way[0].channels() != std::vector<std::int64_t>{2, 4, 10};
  });
  if (ways.empty()) return {};
  const auto comes_from = [&](std::size_t slice, std::string_view op) {
    return facts.comes_from(facts.outputs[ways[0][0].slices[slice].output], op);
  };
  const bool graph_agrees = comes_from(0, "Softmax") && comes_from(1, "Conv") && comes_from(2, "Conv");
  return grids::match_ways(facts, stated, {Head::retinaface, graph_agrees ? Clue::graph : Clue::grid, 5},
                           ways, grids::read_retinaface);
}

}  // namespace inferry::families
