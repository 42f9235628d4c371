#include "families/yolo/graph_clues.h"

#include <unordered_set>

namespace inferry::families::yolo {
namespace {

using Ops = std::span<const std::string>;

bool is_sigmoid(const std::string& op) { return op == "Sigmoid"; }

bool is_arithmetic(const std::string& op) {
  return op == "Mul" || op == "Div" || op == "Add" || op == "Sub" || op == "Pow";
}

/// Those of one grid, where each grid is computed on its own and alike.
Ops of_one_grid(Ops origins, const Guess& guess) {
  const std::size_t grids = guess.arranged.flat ? guess.grids() : 1;
  const std::size_t each = origins.size() / grids;
  // Keypoints and their scores would pass for the boxes and scores of a second grid.
  const bool repeats = each * grids == origins.size() && (grids != 2 || each != 2) &&
                       std::ranges::equal(origins.subspan(each), origins.first(origins.size() - each));
  return repeats ? origins.first(each) : origins;
}

/// Whether what follows the scores is what the guess has there.
bool parts_agree(const ModelFacts& facts, const Guess& guess, Ops rest) {
  const ObjectParts& parts = guess.used.parts;
  if (rest.empty() || parts.channels == 0) return rest.empty() && parts.channels == 0;
  const bool ends_in_scores =
      guess.form.head == Head::yolov5face || (parts.keypoints && (*parts.keypoints)[1] == 3);
  return is_sigmoid(rest.back()) == ends_in_scores && turns_boxes(facts) == parts.angle;
}

/// Arithmetic gives the boxes and one sigmoid all scores, as in YOLOv5 and YOLOv8.
bool decodes_as_ultralytics(const ModelFacts& facts, const Guess& guess, Ops ops) {
  const auto scores = std::ranges::find_if_not(ops, is_arithmetic);
  const auto rest = std::find_if_not(scores, ops.end(), is_sigmoid);
  const bool has_one_sigmoid = rest - scores == 1 || (rest - scores == guess.grids() && guess.grids() > 2);
  return scores != ops.begin() && has_one_sigmoid && guess.form.box_channels == 4 &&
         !facts.traits.ops.contains("Exp") && parts_agree(facts, guess, {rest, ops.end()});
}

GraphClue clue_of_raw(const Guess& guess, Ops ops) {
  if (!std::ranges::all_of(ops, [](const std::string& op) { return op == "Conv" || is_sigmoid(op); }))
    return GraphClue::none;
  const auto branches =
      std::ssize(ops) - (guess.form.parts > 0 && guess.form.apart == 0 && ops.size() > 1 ? 1 : 0);
  if (guess.has_anchors()) return branches == 1 ? GraphClue::hint : GraphClue::none;
  if (ops[0] != "Conv" || branches != (guess.form.head == Head::yolox ? 3 : 2)) return GraphClue::none;
  const bool is_yolox =
      guess.form.head == Head::yolox && ops.size() == 3 && is_sigmoid(ops[1]) && is_sigmoid(ops[2]);
  return is_yolox ? GraphClue::proof : GraphClue::hint;
}

GraphClue clue_of_decoded(const ModelFacts& facts, const Guess& guess, Ops ops) {
  if (guess.form.head == Head::yolox) {
    if (!facts.traits.ops.contains("Exp")) return GraphClue::none;
    // A score and an objectness have a sigmoid each.
    const bool has_objectness = guess.form.parts == 0 && ops.size() > 2 && is_arithmetic(ops[0]) &&
                                std::ranges::all_of(ops.last(2), is_sigmoid) &&
                                !is_sigmoid(ops[ops.size() - 3]);
    if (has_objectness) return GraphClue::proof;
    return guess.arranged.has_channels_first() ? GraphClue::none : GraphClue::hint;
  }
  if (guess.form.head == Head::yolov5 && guess.form.anchors == 1)
    return std::ranges::count(ops, "Constant") > 0 ? GraphClue::hint : GraphClue::none;
  return decodes_as_ultralytics(facts, guess, ops) ? GraphClue::proof : GraphClue::none;
}

}  // namespace

GraphClue graph_clue(const ModelFacts& facts, const Guess& guess) {
  const Ops origins = facts.origins(facts.outputs[guess.used.order[0]]);
  if (guess.arranged.has_boxes_apart || origins.empty() || origins.front() == "Constant")
    return GraphClue::none;
  const Ops ops = of_one_grid(origins, guess);
  return ops[0] == "Conv" || !guess.arranged.flat ? clue_of_raw(guess, ops)
                                                  : clue_of_decoded(facts, guess, ops);
}

bool turns_boxes(const ModelFacts& facts) {
  return facts.traits.ops.contains("Sin") && facts.traits.ops.contains("Cos");
}

bool has_yolov7_backbone(const ModelFacts& facts) {
  std::vector<const graph::Operation*> pending{facts.operation_of(facts.outputs[0])};
  if (pending[0] == nullptr) return false;
  std::unordered_set<const graph::Operation*> seen;
  int halvings = 0;
  while (!pending.empty()) {
    const graph::Operation* operation = pending.back();
    pending.pop_back();
    if (!seen.insert(operation).second) continue;
    const auto strides = operation->attributes.find("strides");
    if (operation->op == "MaxPool" && strides != operation->attributes.end() && strides->second[0] == 2)
      ++halvings;
    pending.insert(pending.end(), operation->inputs.begin(), operation->inputs.end());
  }
  return halvings >= 3;  // The stems of light YOLOv5s have one.
}

}  // namespace inferry::families::yolo
