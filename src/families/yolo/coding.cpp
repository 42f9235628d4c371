#include "families/yolo/coding.h"

#include "families/decoding/selection.h"
#include "kernels/peaks.h"

namespace inferry::families::yolo {
namespace {

using kernels::Matrix;

constexpr float most_fraction = 4;  // A box may be larger than the picture.
constexpr float most_offset = 8;    // A logit, or the logarithm of a side in strides.
constexpr float most_bin = 16;      // The mean of a distribution over distances.

/// The boxes of all grids of a table.
Matrix joined_boxes(const YoloLevels& arranged) {
  Matrix boxes = arranged.levels[0].boxes;
  boxes.cells = 0;
  for (const Level& level : arranged.levels) boxes.cells += level.boxes.cells;
  return boxes;
}

/// The greatest distance in strides that a head without distributions can give.
float most_distance(const Level& finest, Size size) {
  return std::max(most_bin, static_cast<float>(std::max(size.width, size.height)) /
                                static_cast<float>(std::max(finest.stride, 1)));
}

/// Whether the box's centre lies at the cell that a row has, if the grids come in that order.
bool lies_at_cell(const Box& box, std::int64_t row, std::span<const Level* const> grids, int anchors,
                  bool anchors_last, Size size) {
  for (const Level* grid : grids) {
    if (row >= grid->boxes.cells * anchors) {
      row -= grid->boxes.cells * anchors;
      continue;
    }
    const std::int64_t cell = anchors_last ? row / anchors : row % grid->boxes.cells;
    const auto stride = static_cast<float>(grid->stride);
    const auto is_near = [&](float centre, std::int64_t index, int side) {
      return std::abs(centre - (static_cast<float>(index) + 0.5F) * stride) <=
             std::max(static_cast<float>(side) / 8, 1.5F * stride);
    };
    return is_near((box.x1 + box.x2) / 2, cell % grid->columns, size.width) &&
           is_near((box.y1 + box.y2) / 2, cell / grid->columns, size.height);
  }
  return false;
}

/// Decoded boxes follow their cells across the picture; coded ones look alike everywhere. Paddle has the
/// coarsest grid first, and TensorFlow has the anchors of a cell together.
bool follow_cells(const YoloLevels& arranged, int anchors, const BoxCoding& coding, Size size) {
  if (arranged.levels[0].stride == 0) return false;
  const Matrix boxes = joined_boxes(arranged);
  std::vector<const Level*> grids;
  for (std::size_t i = 0; i < arranged.levels.size(); i += anchors) grids.push_back(&arranged.levels[i]);
  for (int order = 0; order < 4; ++order) {
    const float share = share_of(boxes, [&](std::int64_t row) {
      const Box box = box_in(boxes, row, coding.corners);
      return lies_at_cell(coding.unit == BoxCoding::fractions ? scaled(box, size) : box, row, grids, anchors,
                          order >= 2, size);
    });
    if (share > 0.7F) return true;
    std::ranges::reverse(grids);
  }
  return false;
}

/// Of all cells, since a sample would miss a picture's one object. It is 0 if all are near fractions.
float greatest_of(const Matrix& boxes) {
  float greatest = 0;
  for (const kernels::Peak& peak : kernels::find_peaks(boxes, 1.5F))
    greatest = std::max(greatest, peak.value);
  return greatest;
}

/// Whether the four numbers of most boxes come to more than `least`.
bool most_exceed(const Matrix& boxes, float least) {
  return share_of(boxes, [&](std::int64_t cell) {
           const Box box = box_in(boxes, cell, true);
           return std::abs(box.x1) + std::abs(box.y1) + std::abs(box.x2) + std::abs(box.y2) > least;
         }) > 0.5F;
}

bool vary(const Matrix& boxes) {
  return share_of(boxes, [&](std::int64_t cell) { return boxes.at(cell, 0) != boxes.at(0, 0); }) > 0.5F;
}

/// For a table with a box in most cells, which do not follow them.
bool are_on_grid(const YoloLevels& arranged, Head head, bool has_anchors, float greatest, Size size) {
  const Matrix boxes = joined_boxes(arranged);
  if (arranged.levels[0].stride == 0) return false;
  const bool logits = has_logits(arranged, std::nullopt);
  if (head == Head::yolox) return greatest <= most_bin;
  if (head != Head::yolov8) return greatest <= most_bin && (has_anchors || logits || vary(boxes));
  const float most = logits || arranged.has_boxes_apart ? most_distance(arranged.levels[0], size) : most_bin;
  return greatest > 0 && greatest <= most && most_exceed(boxes, 1);
}

}  // namespace

bool has_logits(const YoloLevels& arranged, std::optional<Activation> stated) {
  if (stated) return stated == Activation::sigmoid;
  const Matrix& gates = arranged.levels[0].gates();
  return share_of(gates, [&](std::int64_t cell) { return gates.at(cell, cell % gates.channels) < -0.5F; }) >
         0;
}

BoxCoding box_coding(const YoloLevels& arranged, const YoloForm& form, bool has_anchors, Size size) {
  if (!arranged.flat || form.box_channels != 4) return {.is_settled = true};
  const Matrix boxes = joined_boxes(arranged);
  const auto unit_for = [](float greatest) {
    return greatest > most_fraction ? BoxCoding::pixels : BoxCoding::fractions;
  };
  // Where idle cells hold next to nothing, the others have centres and sizes, as exporters write them.
  if (!most_exceed(boxes, 0.2F)) {
    const float greatest = greatest_of(boxes);
    const bool may_be_on_grid = (form.head == Head::yolox || has_anchors) && arranged.levels[0].stride != 0;
    if (may_be_on_grid && greatest <= most_offset) return {};
    return {unit_for(greatest)};
  }

  const auto is_ordered = [](const Box& box) { return !(box.x2 < box.x1 || box.y2 < box.y1); };
  const bool corners =
      share_of(boxes, [&](std::int64_t cell) { return is_ordered(box_in(boxes, cell, true)); }) == 1;
  for (const auto unit : {BoxCoding::pixels, BoxCoding::fractions}) {
    if (const BoxCoding coding{unit, corners, true, true}; follow_cells(arranged, form.anchors, coding, size))
      return coding;
  }
  const float greatest = greatest_of(boxes);
  const bool is_settled = greatest > 0 && vary(boxes);
  if (are_on_grid(arranged, form.head, has_anchors, greatest, size)) return {.is_settled = is_settled};
  // One box over and over is no evidence, and exporters that join boxes to each class's score give centres.
  const Level& level = arranged.levels[0];
  const bool may_be_list = !arranged.has_channels_first() &&
                           level.objectness.channels + level.scores.channels + level.parts.channels == 2;
  const bool may_be_corners = vary(boxes) || arranged.has_boxes_apart || may_be_list;
  return {unit_for(greatest), corners && may_be_corners && all_boxes(boxes, is_ordered), false, is_settled};
}

KeypointCodings::KeypointCodings(const YoloLevels& arranged, const YoloForm& form, const BoxCoding& boxes,
                                 int numbers, std::span<const kernels::Candidate> objects, Size size)
    : form_(form) {
  const Level& finest = arranged.levels[0];
  const Matrix& parts = finest.parts;
  const auto width = static_cast<float>(size.width);
  const bool boxes_on_grid = boxes.unit == BoxCoding::on_grid;
  on_grid_ = form.has_raw_parts || (boxes_on_grid && form.head == Head::yolov5face);
  if (on_grid_) return;
  if (share_of(parts, [&](std::int64_t cell) { return parts.at(cell, 0) > width / 2; }) > 0) {
    coding_.logits =
        numbers > 2 && share_of(parts, [&](std::int64_t cell) { return parts.at(cell, 2) < -0.5F; }) > 0;
    return;
  }

  float greatest = 0;
  const auto look_at = [&](const Matrix& values, std::int64_t cell) {
    for (std::int64_t channel = 0; channel < values.channels; ++channel) {
      const float value = values.at(cell, channel);
      if (channel % numbers < 2) greatest = std::max(greatest, value);
      if (channel % numbers == 2) coding_.logits |= value < -0.5F || value > 1.1F;
    }
    return true;
  };
  share_of(parts, [&](std::int64_t cell) { return look_at(parts, cell); });
  for (const kernels::Candidate& object : objects) look_at(arranged.levels[object.level].parts, object.cell);
  const bool may_be_on_grid = finest.stride != 0 && (boxes_on_grid || coding_.logits);
  const bool has_no_probabilities = coding_.logits || numbers == 2;
  if (greatest > (may_be_on_grid && has_no_probabilities ? most_distance(finest, size) : most_fraction))
    return;
  on_grid_ = may_be_on_grid && boxes.unit != BoxCoding::fractions;
  coding_.scale = {width, static_cast<float>(size.height)};
}

KeypointCoding KeypointCodings::at(const Level& level, std::int64_t cell,
                                   std::span<const float> anchors) const {
  if (!on_grid_) return coding_;
  // YOLO26, whose boxes have no distribution, counts strides from a cell's centre. From its corner, YOLOv8
  // counts double strides, and YOLOv5-face anchors.
  const bool is_face = form_.head == Head::yolov5face;
  const bool from_centre = form_.box_channels == 4 && !is_face;
  const auto stride = static_cast<float>(level.stride);
  const auto step = [&](std::size_t axis) {
    if (is_face) return anchors[2 * static_cast<std::size_t>(level.anchor) + axis];
    return from_centre ? stride : 2 * stride;
  };
  const auto origin = [&](std::int64_t index) {
    return (static_cast<float>(index) + (from_centre ? 0.5F : 0)) * stride;
  };
  return {{step(0), step(1)}, {origin(cell % level.columns), origin(cell / level.columns)}, true};
}

}  // namespace inferry::families::yolo
