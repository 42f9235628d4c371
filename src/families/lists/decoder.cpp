#include "families/lists/decoder.h"

#include <atomic>

#include "core/error.h"
#include "families/decoding/selection.h"

namespace inferry::families::lists {
namespace {

constexpr const char* no_corners = "its boxes are not two corners; use --task raw or a plugin to read them";

/// They need not have the unit of their boxes.
bool has_keypoints_in_pixels(const kernels::Matrix& parts, int numbers,
                             std::span<const kernels::Candidate> objects) {
  return std::ranges::any_of(objects, [&](const kernels::Candidate& object) {
    for (std::int64_t channel = 0; channel < parts.channels; ++channel) {
      if (channel % numbers < 2 && parts.at(object.cell, channel) > 3) return true;
    }
    return false;
  });
}

struct ListDecoder {
  ListForm form;
  Selection selection;
  TaskKind task;
  std::optional<Head> head;
  std::shared_ptr<std::atomic<bool>> in_pixels = std::make_shared<std::atomic<bool>>(form.in_pixels);

  /// None for a row that is not to be reported.
  std::optional<kernels::Candidate> candidate_in(const Rows& rows, std::int64_t row, const Columns& columns,
                                                 bool is_pixels) const {
    const float score = form.numbers.score(rows, row);
    if (score <= selection.conf()) return std::nullopt;  // Unused rows hold anything.
    const float number = rows.classes.at(row, 0);
    if (number == -1) return std::nullopt;
    if (!is_index(number, std::max(form.numbers.slack(columns.classes.output), 0.01F)))
      fail("it gave {:.3g} as a class, so its rows are not those of this head; check --head", number);
    if (columns.has_picture_index && rows.table.at(row, 0) != 0)
      fail("it gave {:.3g} as the number of its only picture; check --head", rows.table.at(row, 0));
    const auto class_id = static_cast<int>(std::lround(std::max(number, 0.0F)));
    if (!selection.wants(score, class_id)) return std::nullopt;

    Box box = box_in(rows.boxes, row, form.has_corners);
    if (form.has_corners && score > 0.5F && !std::isnan(box.x1 + box.y1 + box.x2 + box.y2) &&
        !are_corners(box, is_pixels))
      fail("{}", head == Head::deepstream ? no_corners : centres_and_their_head(columns, is_pixels));
    if (form.has_y_first) box = {box.y1, box.x1, box.y2, box.x2};
    return kernels::Candidate{box, score, class_id, 0, row};
  }

  void decode(std::span<const Tensor> outputs, const Columns& columns, const ImageTransform& transform,
              Result& result) const {
    const Rows rows = Rows::of(outputs, columns);
    if (!*in_pixels && are_pixels(rows, form.numbers, selection.conf())) *in_pixels = true;
    const bool is_pixels = *in_pixels;

    std::vector<kernels::Candidate> candidates;
    for (std::int64_t row = 0; row < rows.size(); ++row) {
      std::optional<kernels::Candidate> found = candidate_in(rows, row, columns, is_pixels);
      if (!found) continue;
      if (!is_pixels) found->box = scaled(found->box, transform.tensor);
      candidates.push_back(*found);
    }
    const ObjectParts& parts = form.parts;
    if (parts.channels == 0) return selection.report(candidates, transform, result);

    const kernels::Matrix values = rows.table.channel_range(6, parts.channels);
    const int numbers = parts.keypoints.value_or(coco_keypoints)[1];
    KeypointCoding coding;
    if (parts.keypoints && !has_keypoints_in_pixels(values, numbers, candidates))
      coding.scale = {static_cast<float>(transform.tensor.width),
                      static_cast<float>(transform.tensor.height)};
    PartsReader reader(task, numbers, outputs[parts.prototypes.value_or(0)], transform);
    selection.report(candidates, transform, result,
                     [&](const kernels::Candidate& found, Detection& detection) {
                       reader.add(values, found.cell, coding, detection);
                     });
  }

  void operator()(std::span<const Tensor> outputs, const ImageTransform& transform, Result& result) const {
    if (form.ways.size() == 1) return decode(outputs, form.ways[0], transform, result);
    std::vector<Columns> ways = form.ways;
    keep_best(ways, outputs, form.numbers);
    decode(outputs, ways[0], transform, result);
  }
};

}  // namespace

Decoder list_decoder(ListForm form, const Recipe& recipe, std::size_t classes) {
  return ListDecoder{std::move(form), Selection(recipe, classes), recipe.task.value(), recipe.head};
}

std::string centres_and_their_head(const Columns& columns, bool in_pixels) {
  if (columns.has_picture_index || columns.boxes.channel != 0 || columns.count || !columns.reads_all() ||
      (!columns.is_joined() && columns.scores.output == columns.boxes.output)) {
    return no_corners;
  }
  return columns.is_joined() && !in_pixels
             ? "its boxes are centres and sizes between 0 and 1, as RT-DETR's are; use --head detr"
             : "its boxes are centres and sizes, as DeepStream-Yolo's can be; use --head deepstream";
}

}  // namespace inferry::families::lists
