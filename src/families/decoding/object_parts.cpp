#include "families/decoding/object_parts.h"

#include <algorithm>

#include "config/recipe_keys.h"
#include "core/error.h"
#include "families/decoding/selection.h"

namespace inferry::families {
namespace {

using kernels::channels_of;

/// The one map at a quarter of the input's size; beside a single table, any that is not a picture's semantic
/// mask.
std::optional<std::size_t> find_prototypes(const std::vector<Tensor>& outputs, Size size) {
  const auto is_map = [](const Tensor& output) {
    return output.shape.size() == 4 && output.shape[1] > 1 && output.shape[2] > 1 && output.shape[3] > 1;
  };
  const auto is_table = [](const Tensor& output) { return output.shape.size() == 3; };
  const bool is_pair = outputs.size() == 2 && std::ranges::count_if(outputs, is_table) == 1;
  const auto fits = [&](const Tensor& output) {
    if (!is_map(output)) return false;
    const std::size_t rows = kernels::has_channels_last(output.shape, size) ? 1 : 2;
    if (output.shape[rows] == size.height && channels_of(output, size) < 16) return false;
    return is_pair ? output.shape[rows] * size.width == output.shape[rows + 1] * size.height
                   : output.shape[rows] * 4 == size.height && output.shape[rows + 1] * 4 == size.width;
  };
  if (std::ranges::count_if(outputs, fits) != 1) return std::nullopt;
  const auto found = std::ranges::find_if(outputs, fits);
  // Some detectors have a grid that fine, with as many channels as their others.
  const auto is_alike = [&](const Tensor& other) {
    return is_map(other) && channels_of(other, size) == channels_of(*found, size);
  };
  return std::ranges::all_of(outputs, is_alike) ? std::nullopt
                                                : std::optional<std::size_t>(found - outputs.begin());
}

}  // namespace

ObjectParts parts_of(const ModelFacts& facts, const Recipe& recipe,
                     std::optional<std::array<int, 2>> guessed) {
  if (const auto prototypes = find_prototypes(facts.outputs, facts.size))
    return {.prototypes = prototypes, .channels = channels_of(facts.outputs[*prototypes], facts.size)};
  if (!guessed && (recipe.task == TaskKind::pose || facts.metadata.exported_task == "pose"))
    guessed = coco_keypoints;
  const auto keypoints = recipe.keypoints ? recipe.keypoints : guessed;
  return {.keypoints = keypoints, .channels = keypoints ? (*keypoints)[0] * (*keypoints)[1] : 0};
}

bool may_find_objects(const ModelFacts& facts, const Recipe& stated) {
  return facts.size != Size{} && finds_objects(stated.task.value_or(TaskKind::detect));
}

Match detector_match(Clue clue, Head head, const ObjectParts& parts, const Recipe& stated) {
  Match match{clue,
              {.resize = Resize::letterbox,
               .task = TaskKind::detect,
               .head = head,
               .conf = 0.25F,
               .max_detections = 300,
               .keypoints = parts.keypoints}};
  fill_from(match.defaults, unit_range());
  if (stated.task != TaskKind::detect) match.defaults.task = parts.task();
  if (parts.keypoints && !stated.keypoints) {
    match.assumptions.push_back(
        fmt::format("is read as giving {} keypoints of {} numbers for each object; --keypoints changes that",
                    (*parts.keypoints)[0], (*parts.keypoints)[1]));
  }
  return match;
}

void add_corners(const kernels::Candidate& rotated, const ImageTransform& transform, Detection& detection) {
  const Rect& target = transform.target;
  const Box& source = transform.source;
  kernels::Corners corners = kernels::corners_of(rotated);
  for (auto& [x, y] : corners) {
    x = std::lerp(source.x1, source.x2,
                  (x - static_cast<float>(target.x)) / static_cast<float>(target.width));
    y = std::lerp(source.y1, source.y2,
                  (y - static_cast<float>(target.y)) / static_cast<float>(target.height));
    if (!std::isfinite(x + y))
      fail("the model gave a box that is not a number; check --head, or try another precision or runtime");
  }
  detection.corners.assign(corners.begin(), corners.end());
  detection.angle = std::atan2(corners[1][1] - corners[0][1], corners[1][0] - corners[0][0]);
  detection.box = kernels::enclosing(corners);
}

void PartsReader::add(const kernels::Matrix& parts, std::int64_t cell, const KeypointCoding& coding,
                      Detection& detection) {
  const bool has_masks = has_field(task_, ResultField::masks);
  if (!has_masks && !has_field(task_, ResultField::keypoints)) return;
  std::vector<float> values(parts.channels);
  for (std::int64_t channel = 0; channel < parts.channels; ++channel)
    values[channel] = parts.at(cell, channel);
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    fail("the model gave a mask or keypoint that is not a number; try another precision or runtime");

  if (has_masks) {
    if (last_output_.shape.size() != 4 || channels_of(last_output_, transform_.tensor) != parts.channels)
      fail("its masks have {} weights, which do not fit prototypes of {}; check --size", parts.channels,
           describe(last_output_));
    if (!prototypes_) prototypes_.emplace(last_output_, transform_);
    detection.mask = prototypes_->mask(values, detection.box);
    return;
  }
  for (std::size_t i = 0; i + keypoint_numbers_ <= values.size(); i += keypoint_numbers_) {
    const float x = values[i] * coding.scale[0] + coding.origin[0];
    const float y = values[i + 1] * coding.scale[1] + coding.origin[1];
    const Box place = transform_.to_picture({x, y, x, y});
    const float seen = keypoint_numbers_ < 3 ? 1 : coding.logits ? sigmoid(values[i + 2]) : values[i + 2];
    detection.keypoints.push_back({place.x1, place.y1, std::clamp(seen, 0.0F, 1.0F)});
  }
}

}  // namespace inferry::families
