// Models that list their final detections: YOLO26 and YOLOv10, exports with NMS inside, and RT-DETR or D-FINE
// with their post-processing.
#include <algorithm>
#include <atomic>

#include "core/error.h"
#include "core/text.h"
#include "families/decoding/object_parts.h"
#include "families/decoding/selection.h"

namespace inferry::families {
namespace {

using kernels::Matrix;

/// Which output holds what. With a single one, its rows are x1, y1, x2, y2, score, class, and any parts.
struct Columns {
  std::size_t boxes = 0;
  std::optional<std::size_t> scores{};
  std::optional<std::size_t> classes{};
  std::optional<std::size_t> count{};
};

Matrix rows_of(const Tensor& tensor) {
  const std::size_t last = tensor.shape.size() - 1;
  return Matrix::of(tensor, last, last - 1, last - 1);
}

Matrix column_of(const Tensor& tensor) {
  Matrix column = Matrix::of(tensor, 0, 0, tensor.shape.size() - 1);
  column.cell_stride = static_cast<std::int64_t>(size_of(tensor.type));
  return column;
}

bool is_table(const Tensor& tensor) {
  return tensor.shape.size() == 2 || (tensor.shape.size() == 3 && tensor.shape[0] == 1);
}

std::optional<Columns> separate_columns(const std::vector<Tensor>& outputs) {
  const auto boxes = std::ranges::find_if(
      outputs, [](const Tensor& output) { return is_table(output) && output.shape.back() == 4; });
  if (boxes == outputs.end() || outputs.size() > 4) return std::nullopt;
  Columns columns{static_cast<std::size_t>(boxes - outputs.begin())};
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string name = lower(outputs[i].name);
    const auto is_named = [&](std::string_view word) { return name.find(word) != std::string::npos; };
    if (i == columns.boxes || outputs[i].shape.empty()) continue;
    if (outputs[i].element_count() == 1 && (is_named("num") || boxes->element_count() != 4)) {
      columns.count = i;
    } else if (outputs[i].element_count() * 4 == boxes->element_count()) {
      const bool is_integer = !is_float(outputs[i].type) && !outputs[i].quantization;
      (is_integer || is_named("class") || is_named("label") ? columns.classes : columns.scores) = i;
    }
  }
  return columns.scores && columns.classes ? std::optional(columns) : std::nullopt;
}

std::optional<Columns> joined_columns(const ModelFacts& facts, const Recipe& recipe, ObjectParts& parts) {
  const std::vector<Tensor>& outputs = facts.outputs;
  const bool has_coco_columns = outputs.size() == 1 && is_table(outputs[0]) &&
                                outputs[0].shape.back() == 6 + coco_keypoints[0] * coco_keypoints[1];
  parts = parts_of(
      facts, recipe,
      has_coco_columns && facts.traits.ops.contains("TopK") ? std::optional(coco_keypoints) : std::nullopt);
  const std::size_t position = parts.prototypes == 0 ? 1 : 0;
  const Tensor& table = outputs[position];
  if (!is_table(table) || table.shape.back() < 6) return std::nullopt;
  if (table.shape.back() != 6 + parts.channels) parts = {};
  const bool is_all = table.shape.size() == 3 && table.shape.back() == 6 + parts.channels &&
                      outputs.size() == (parts.prototypes ? 2 : 1);
  return is_all || recipe.head == Head::end2end ? std::optional(Columns{position}) : std::nullopt;
}

/// Whether all corners are fractions of the picture. Such numbers that are no corners are another head's.
bool are_fractions(const Matrix& boxes) {
  if (!all_boxes(boxes, [](const Box& box) { return !(std::max({box.x1, box.y1, box.x2, box.y2}) > 1.5F); }))
    return false;
  if (!all_boxes(boxes, has_ordered_corners))
    fail("its boxes are centres and sizes between 0 and 1, as RT-DETR's are; use --head detr");
  return true;
}

struct ListDecoder {
  Columns columns;
  Selection selection;
  TaskKind task;
  bool logits;
  ObjectParts parts;
  /// One reported box in pixels settles it. Small numbers never do, since an empty list has only those.
  std::shared_ptr<std::atomic<bool>> has_pixels = std::make_shared<std::atomic<bool>>();

  void operator()(std::span<const Tensor> outputs, const ImageTransform& transform, Result& result) const {
    Matrix boxes = rows_of(outputs[columns.boxes]);
    const Matrix scores = columns.scores ? column_of(outputs[*columns.scores]) : boxes.channel_range(4, 1);
    const Matrix classes = columns.classes ? column_of(outputs[*columns.classes]) : boxes.channel_range(5, 1);
    boxes.cells = std::min({boxes.cells, scores.cells, classes.cells});
    if (columns.count) {
      const float count = column_of(outputs[*columns.count]).at(0, 0);
      if (count < static_cast<float>(boxes.cells))
        boxes.cells = static_cast<std::int64_t>(std::max(count, 0.0F));
    }
    const bool fractions = !*has_pixels && are_fractions(boxes);

    std::vector<kernels::Candidate> candidates;
    for (std::int64_t row = 0; row < boxes.cells; ++row) {
      const float score = logits ? sigmoid(scores.at(row, 0)) : scores.at(row, 0);
      const float number = classes.at(row, 0);
      if (score <= selection.conf()) continue;  // Unused rows hold anything.
      const float slack =
          std::max(classes.type == DataType::float32 ? 0 : classes.quantization.scale / 2, 0.01F);
      if (!(number > -slack && number < 1e6F && std::abs(number - std::round(number)) <= slack)) {
        fail("it gave {:.3g} as a class, so its rows are not x1, y1, x2, y2, score, class; check --head",
             number);
      }
      const auto class_id = static_cast<int>(std::lround(number));
      if (!selection.wants(score, class_id)) continue;
      const Box box = box_in(boxes, row, true);
      // Fractions can overshoot the picture, but not so far.
      if (!*has_pixels && std::max(box.x2, box.y2) > 8) *has_pixels = true;
      candidates.push_back({fractions ? scaled(box, transform.tensor) : box, score, class_id, 0, row});
    }
    KeypointCoding coding;
    if (fractions)
      coding.scale = {static_cast<float>(transform.tensor.width),
                      static_cast<float>(transform.tensor.height)};
    PartsReader reader(task, parts.keypoints.value_or(coco_keypoints)[1],
                       outputs[parts.prototypes.value_or(0)], transform);
    selection.report(candidates, transform, result,
                     [&](const kernels::Candidate& found, Detection& detection) {
                       if (parts.channels > 0)
                         reader.add(boxes.channel_range(6, parts.channels), found.cell, coding, detection);
                     });
  }
};

}  // namespace

std::vector<Match> match_end2end(const ModelFacts& facts, const Recipe& stated) {
  if (!may_find_objects(facts, stated)) return {};
  std::optional<Columns> columns = separate_columns(facts.outputs);
  ObjectParts parts;
  if (!columns && stated.head != Head::detr) columns = joined_columns(facts, stated, parts);
  if (!columns) return {};

  const bool is_detr =
      stated.head ? stated.head == Head::detr : find_named(facts.inputs, "orig_target_sizes") != nullptr;
  Match match = detector_match(Clue::values, is_detr ? Head::detr : Head::end2end, parts, stated);
  if (is_detr) match.defaults.resize = Resize::stretch;
  match.classes = facts.exported_classes();
  match.make = [columns, parts, classes = match.classes](const Recipe& recipe) {
    return ListDecoder{*columns, Selection(recipe, classes), recipe.task.value(),
                       recipe.activation == Activation::sigmoid, parts};
  };
  return {match};
}

}  // namespace inferry::families
