// Models that list their final detections: YOLO26 and YOLOv10, exports with NMS inside, and RT-DETR or D-FINE
// with their post-processing.
#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "tasks/reading.h"
#include "tasks/recipe_keys.h"
#include "tasks/selection.h"

namespace inferry::tasks {
namespace {

using kernels::Matrix;

/// Which output holds what. With a single one, its rows are x1, y1, x2, y2, score, class.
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

std::optional<Columns> joined_columns(const Evidence& evidence, const Recipe& recipe) {
  const Tensor& first = evidence.outputs[0];
  if (!is_table(first) || first.shape.back() < 6) return std::nullopt;
  if (recipe.head == Head::end2end) return Columns{};
  const std::string& task = evidence.metadata.exported_task;
  const bool has_more = task == "segment" || task == "pose";
  return first.shape.size() == 3 && (has_more || (first.shape.back() == 6 && evidence.outputs.size() == 1))
             ? std::optional(Columns{})
             : std::nullopt;
}

/// Whether all corners are fractions of the picture. Such numbers that are no corners are another head's.
bool are_fractions(const Matrix& boxes) {
  bool ordered = true;
  for (std::int64_t row = 0; row < boxes.cells; ++row) {
    const Box box = box_in(boxes, row, true);
    if (std::max({box.x1, box.y1, box.x2, box.y2}) > 1.5F) return false;
    ordered &= box.x2 >= box.x1 - 0.02F && box.y2 >= box.y1 - 0.02F;
  }
  if (!ordered) fail("its boxes are centres and sizes between 0 and 1, as RT-DETR's are; use --head detr");
  return true;
}

struct ListDecoder {
  Columns columns;
  Selection selection;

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
    const bool fractions = are_fractions(boxes);

    std::vector<kernels::Candidate> candidates;
    for (std::int64_t row = 0; row < boxes.cells; ++row) {
      const float score = scores.at(row, 0);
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
      candidates.push_back({fractions ? scaled(box, transform.tensor) : box, score, class_id});
    }
    selection.report(candidates, transform, result);
  }
};

}  // namespace

Decoder read_as_end2end(const Evidence& evidence, Recipe& recipe) {
  if (recipe.head && recipe.head != Head::end2end && recipe.head != Head::detr) return {};
  std::optional<Columns> columns = separate_columns(evidence.outputs);
  if (!columns && recipe.head != Head::detr) columns = joined_columns(evidence, recipe);
  if (!columns) return {};

  const bool is_detr =
      recipe.head ? recipe.head == Head::detr : find_named(evidence.inputs, "orig_target_sizes") != nullptr;
  fill_from(recipe, {.resize = is_detr ? Resize::stretch : Resize::letterbox,
                     .task = TaskKind::detect,
                     .head = is_detr ? Head::detr : Head::end2end,
                     .conf = 0.25F,
                     .max_detections = 300});
  fill_from(recipe, unit_range());
  if (!columns->scores && evidence.outputs[0].shape.back() > 6) announce_boxes_only(evidence);
  return ListDecoder{*columns, Selection(recipe, 0)};
}

}  // namespace inferry::tasks
