#include "families/lists/exporters.h"

#include <algorithm>

#include "config/recipe_keys.h"
#include "core/error.h"
#include "core/text.h"
#include "families/lists/structure.h"

namespace inferry::families::lists {

Preparation unit_input(Resize resize) {
  Recipe recipe{.resize = resize, .color = ColorOrder::rgb};
  fill_from(recipe, unit_range());
  return {recipe, "from 0 to 1"};
}

Preparation imagenet_input(Resize resize) {
  Recipe recipe{.resize = resize, .color = ColorOrder::rgb};
  fill_from(recipe, imagenet_range());
  return {recipe, "with ImageNet's mean and deviation"};
}

void assume_input(const Preparation& input, std::string_view what, const Recipe& stated, Match& match) {
  Recipe own = input.recipe;
  fill_from(own, match.defaults);
  match.defaults = own;

  std::vector<std::string> words;
  std::vector<std::string> flags;
  const auto add = [&](bool is_stated, std::string_view word, std::string_view flag) {
    if (is_stated) return;
    words.emplace_back(word);
    flags.emplace_back(flag);
  };
  const bool is_top_left = own.align == Alignment::top_left && !stated.align;
  add(stated.resize.has_value(),
      own.resize == Resize::stretch ? "stretched"
      : is_top_left                 ? "padded at the right and bottom"
                                    : "letterboxed",
      is_top_left ? "--resize, --align" : "--resize");
  add(stated.color.has_value(), own.color == ColorOrder::bgr ? "in BGR" : "in RGB", "--color");
  add(stated.std.has_value(), input.range, "--mean, --std");
  if (words.empty()) return;
  match.assumptions.push_back(
      fmt::format("{}, so it gets pictures {}; change that with {}", what, join(words), join(flags)));
}

bool has_side_input(const ModelFacts& facts, SideInput kind) {
  const std::vector<TensorInfo> outputs(facts.outputs.begin(), facts.outputs.end());
  return std::ranges::any_of(facts.inputs, [&](const TensorInfo& input) {
    return side_input_of(input, outputs, facts.traits.dataflow.get()) == kind;
  });
}

bool is_before_nms(const ModelFacts& facts, const Findings& findings) {
  const Columns& columns = findings.columns();
  const Tensor& table = facts.outputs[columns.boxes.output];
  if (columns.count || columns.has_picture_index || is_selected(facts, columns)) return false;
  // A handful of rows is nobody's cells, whatever they hold.
  return takes_best_class(facts, columns) || is_dense(rows_in(table), facts.size) ||
         (findings.survey.has_duplicates && rows_in(table) >= 16);
}

void assume_nms_if_missing(const ModelFacts& facts, const Recipe& stated, const Findings& findings,
                           Match& match) {
  if (stated.iou || !is_before_nms(facts, findings)) return;
  match.defaults.iou = usual_iou;
  match.assumptions.push_back(
      fmt::format("gives its {} boxes before NMS, so NMS is applied; --iou 1 turns that off",
                  rows_in(facts.outputs[findings.columns().boxes.output])));
}

bool is_detr_list(const ModelFacts& facts, const Columns& columns) {
  return !columns.is_joined() &&
         (has_side_input(facts, SideInput::width_height) ||
          (facts.traits.ops.contains("GridSample") && !columns.count && is_selected(facts, columns)));
}

Axes axes_of(const ModelFacts& facts, const Findings& findings) {
  const Columns& columns = findings.columns();
  if (columns.is_joined()) return Axes::x_first;
  // TensorFlow gives fractions, has its channels last, and writes even its count and classes as floats.
  const Survey& survey = findings.survey;
  const bool has_channels_last = facts.picture && facts.picture->layout == Layout::nhwc;
  const bool has_real_classes = holds_reals(facts.outputs[columns.classes.output]);
  const bool has_fractions = survey.has_boxes && !survey.in_pixels;
  if (!columns.count) return has_channels_last && has_fractions ? Axes::unknown : Axes::x_first;
  // Its EfficientDet-Lite gives pixels.
  if (survey.in_pixels) return has_channels_last && has_real_classes ? Axes::unknown : Axes::x_first;
  if (has_channels_last) return has_fractions || has_real_classes ? Axes::y_first : Axes::x_first;
  if (holds_reals(facts.outputs[*columns.count])) return Axes::y_first;
  // Its CombinedNonMaxSuppression counts in integers, and a converter may have put the channels first.
  if (has_fractions) return has_real_classes ? Axes::y_first : Axes::unknown;
  return Axes::x_first;
}

}  // namespace inferry::families::lists
