// TensorFlow's object detection API, and TFLite's post-processing: boxes with y before x, classes, scores and
// a count, each an output.
#include <algorithm>

#include "config/labels.h"
#include "families/lists/exporters.h"

namespace inferry::families {
namespace {

/// Accounts for what TensorFlow 2 adds: all boxes and scores before NMS, and each row's anchor and scores.
void claim_tensorflow_extras(const std::vector<Tensor>& outputs, lists::Columns& way) {
  const auto take = [&](auto&& fits) -> std::optional<std::size_t> {
    const auto found =
        std::ranges::find_if(way.unread_outputs, [&](std::size_t i) { return fits(outputs[i]); });
    if (found == way.unread_outputs.end()) return std::nullopt;
    const std::size_t position = *found;
    way.unread_outputs.erase(found);
    return position;
  };
  const auto has_rows = [](std::int64_t rows) {
    return [rows](const Tensor& output) {
      return output.shape.size() == 3 && lists::is_table(output) && lists::rows_in(output) == rows;
    };
  };
  const std::int64_t rows = lists::rows_in(outputs[way.boxes.output]);
  const auto raw_boxes = take([&](const Tensor& output) {
    return lists::is_table(output) && output.shape.back() == 4 && lists::rows_in(output) != rows;
  });
  if (raw_boxes) take(has_rows(lists::rows_in(outputs[*raw_boxes])));
  way.class_scores = take(has_rows(rows));
  if (raw_boxes || way.class_scores)
    take([&](const Tensor& output) { return lists::is_column(output, rows); });
}

/// TFLite's post-processing, as tf2onnx writes it, keeps so many scores from the end, without the background.
bool has_tflite_coco_classes(const ModelFacts& facts, const lists::Columns& columns) {
  const graph::Operation* scores = facts.operation_of(facts.outputs[columns.scores.output]);
  return scores != nullptr && std::ranges::any_of(scores->tail(), [](const graph::Operation* one) {
           return one->op == "Slice" && one->input(1).numbers == std::vector{-90.0};
         });
}

/// COCO's categories are numbered to 90. TFLite takes one off, so its person is 0.
void name_tensorflow_classes(const ModelFacts& facts, const Recipe& stated, const lists::Columns& columns,
                             Match& match) {
  const std::int64_t width = columns.class_scores ? facts.outputs[*columns.class_scores].shape.back() : 0;
  const bool is_from_one = width == 90 || width == 91;
  if (!is_from_one && !has_tflite_coco_classes(facts, columns)) {
    match.assumptions.emplace_back(
        "does not tell whether its classes count from 1, as TensorFlow's do, or from 0, as TFLite's; they "
        "are reported as they come, and the first of --labels names class 0");
    return;
  }
  match.classes = is_from_one ? 91 : 90;
  if (!stated.labels.empty()) return;
  match.defaults.labels = coco_labels(91);
  if (!is_from_one) match.defaults.labels.erase(match.defaults.labels.begin());
  match.assumptions.emplace_back(
      "names no classes, but has COCO's 90 category numbers, so COCO's names are used; --labels changes "
      "that");
}

bool examine_tensorflow(const ModelFacts& facts, const Recipe& stated, lists::Findings& findings,
                        Match& match) {
  const bool has_extras =
      facts.outputs.size() > 4 && findings.columns().count && findings.columns().reads_all();
  if (!findings.is_named && !has_extras &&
      (lists::axes_of(facts, findings) == lists::Axes::x_first || lists::is_before_nms(facts, findings) ||
       lists::is_detr_list(facts, findings.columns()))) {
    return false;
  }
  findings.form.has_y_first = true;
  lists::Preparation input = lists::unit_input(Resize::stretch);
  input.recipe.mean = input.recipe.std = std::array{127.5F, 127.5F, 127.5F};
  input.range = "from -1 to 1";
  lists::assume_input(input, "has TensorFlow's detection outputs, with y before x", stated, match);
  name_tensorflow_classes(facts, stated, findings.columns(), match);
  return true;
}

}  // namespace

std::vector<Match> match_tensorflow(const ModelFacts& facts, const Recipe& stated) {
  lists::ListForm form{lists::separate_columns(facts.outputs)};
  for (lists::Columns& way : form.ways) {
    if (way.count) claim_tensorflow_extras(facts.outputs, way);
  }
  return lists::list_match(facts, stated, Head::tensorflow, std::move(form),
                           std::bind_front(examine_tensorflow, std::cref(facts), std::cref(stated)));
}

}  // namespace inferry::families
