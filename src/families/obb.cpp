// Final lists of oriented boxes, as YOLO26 and Ultralytics' exports with NMS give them. A row is x, y, width,
// height, score, class and angle. Oriented boxes before NMS are in yolo.cpp.
#include "core/error.h"
#include "families/decoding/object_parts.h"
#include "families/decoding/selection.h"
#include "families/yolo/graph_clues.h"

namespace inferry::families {
namespace obb {
namespace {

using kernels::Matrix;

enum Column { score_column = 4, class_column, angle_column, column_count };

Matrix rows_in(const Tensor& list) { return Matrix::of(list, 2, 1, 1); }

bool holds_class(const Matrix& rows, std::int64_t row) {
  const float number = rows.at(row, class_column);
  const float slack = std::max(is_float(rows.type) ? 0 : rows.quantization.scale / 2, 0.01F);
  return number > -slack && number < 1e6F && std::abs(number - std::round(number)) <= slack;
}

/// Empty if the rows are of another kind, such as YOLOv7's, which start with the picture's number in the
/// batch, or corners with one more column.
std::optional<std::string> doubt_about(const Matrix& rows, bool is_stated) {
  std::int64_t used = 0;
  std::int64_t ordered = 0;
  bool has_angle = false;
  bool has_x = false;
  for (std::int64_t row = 0; row < rows.cells; ++row) {
    const float score = rows.at(row, score_column);
    const float angle = rows.at(row, angle_column);
    if (score == 0) continue;
    const Box box = box_in(rows, row, true);
    if (!(score > 0 && score <= 1.1F && holds_class(rows, row) && std::abs(angle) < 6.3F))
      return std::nullopt;
    ++used;
    ordered += box.x2 > box.x1 && box.y2 > box.y1 ? 1 : 0;
    has_angle |= angle != std::round(angle);
    has_x |= box.x1 != 0;
  }
  if (used == 0) return "it lists nothing for a grey picture";
  if (!has_x) return std::nullopt;
  if (ordered == used && (used >= 8 || !has_angle) && !is_stated) return std::nullopt;
  return has_angle ? "" : "its last column holds only whole numbers";
}

bool confirm(const ModelFacts& facts, const Recipe& stated, Match& match) {
  const Tensor& list = facts.probe()[0];
  if (list.shape.size() != 3 || list.shape[2] != column_count) return false;
  const bool is_stated = stated.task == TaskKind::obb;
  const std::optional<std::string> doubt = doubt_about(rows_in(list), is_stated);
  if (!doubt) return false;
  if (doubt->empty() || is_stated) return true;
  // The head's other reading would leave out a column, and no flag could choose between the two.
  if (stated.head) {
    match.assumptions.push_back(fmt::format(
        "is read as giving oriented boxes, with x, y, width, height, score, class and angle, though {}",
        *doubt));
    return true;
  }
  match.clue = Clue::shape;
  match.doubt = *doubt;
  return true;
}

void decode(const Selection& selection, TaskKind task, std::span<const Tensor> outputs,
            const ImageTransform& transform, Result& result) {
  const Matrix rows = rows_in(outputs[0]);
  const bool fractions = all_boxes(rows, [](const Box& box) {
    return !(std::max({box.x1, box.y1, box.x2, box.y2}) > 4);
  });
  std::vector<kernels::Candidate> candidates;
  for (std::int64_t row = 0; row < rows.cells; ++row) {
    const float score = rows.at(row, score_column);
    if (score <= selection.conf()) continue;  // Unused rows hold anything.
    if (!holds_class(rows, row)) {
      fail(
          "it gave {:.3g} as a class, so its rows are not x, y, width, height, score, class, angle; check "
          "--task",
          rows.at(row, class_column));
    }
    const auto class_id = static_cast<int>(std::lround(rows.at(row, class_column)));
    if (!selection.wants(score, class_id)) continue;
    const Box box = box_in(rows, row, false);
    candidates.push_back({fractions ? scaled(box, transform.tensor) : box, score, class_id, 0, row});
    kernels::rotate(candidates.back(), rows.at(row, angle_column));
  }
  selection.report(candidates, transform, result, [&](const kernels::Candidate& found, Detection& detection) {
    if (has_field(task, ResultField::angles)) add_corners(found, transform, detection);
  });
}

}  // namespace
}  // namespace obb

std::vector<Match> match_obb(const ModelFacts& facts, const Recipe& stated) {
  if (!may_find_objects(facts, stated) || facts.outputs.size() != 1) return {};
  const Shape& shape = facts.outputs[0].shape;
  if (shape.size() != 3 || shape[0] != 1 || shape[2] != obb::column_count) return {};

  const bool selects = facts.traits.ops.contains("TopK");
  const bool is_said = facts.metadata.exported_task == "obb";
  const Clue clue = is_said && (selects || shape[1] <= 1000) ? Clue::metadata
                    : selects && yolo::turns_boxes(facts)    ? Clue::graph
                                                             : Clue::values;
  Match match = detector_match(clue, Head::end2end, {.channels = 1, .angle = true}, stated);
  match.classes = facts.exported_classes();
  match.make = [classes = match.classes](const Recipe& recipe) {
    return std::bind_front(obb::decode, Selection(recipe, classes), recipe.task.value());
  };
  if (clue == Clue::values)
    match.confirm = std::bind_front(obb::confirm, std::cref(facts), std::cref(stated));
  return {match};
}

}  // namespace inferry::families
