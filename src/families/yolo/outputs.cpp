#include "families/yolo/outputs.h"

#include <algorithm>
#include <map>

#include "config/labels.h"

namespace inferry::families {
namespace {

using kernels::channels_of;
using Positions = std::vector<std::size_t>;
using Keypoints = std::optional<std::array<int, 2>>;

constexpr int coco_channels = coco_keypoints[0] * coco_keypoints[1];

/// Such as [1,17,3,8400], which Rockchip's exports have.
bool lists_keypoints(const Shape& shape, Size size) {
  return shape.size() == 4 && (shape[2] == 2 || shape[2] == 3) &&
         shape[3] * 64 > std::int64_t{size.width} * size.height;
}

/// COCO's keypoints in the last map of a grid, after 64 channels of box and one of score.
bool has_keypoint_maps(const ModelFacts& facts) {
  std::map<std::int64_t, std::vector<std::int64_t>> by_cells;
  for (const Tensor& output : facts.outputs) {
    if (output.shape.size() != 4 || output.element_count() == 0) return false;
    const std::int64_t channels = channels_of(output, facts.size);
    by_cells[static_cast<std::int64_t>(output.element_count()) / channels].push_back(channels);
  }
  using Channels = std::vector<std::int64_t>;
  const Channels& finest = by_cells.rbegin()->second;
  return finest == Channels{64, 1, coco_channels} || finest == Channels{65, coco_channels};
}

bool has_one_class(const Recipe& recipe) { return recipe.labels.empty() || labels_fit(recipe.labels, 1); }

/// For a model whose metadata was lost, as a compiled one's is.
Keypoints guess_keypoints(const ModelFacts& facts, const Recipe& recipe) {
  if (recipe.keypoints) return std::nullopt;
  if (recipe.head == Head::yolov5face) return face_keypoints;
  for (const Tensor& output : facts.outputs) {
    if (lists_keypoints(output.shape, facts.size))
      return std::array{static_cast<int>(output.shape[1]), static_cast<int>(output.shape[2])};
  }
  return has_one_class(recipe) && has_keypoint_maps(facts) ? Keypoints(coco_keypoints) : std::nullopt;
}

/// The outputs with so many channels, for one anchor or three. Of several on one grid, the last.
Positions outputs_of_parts(const ModelFacts& facts, const Positions& among, std::int64_t channels) {
  std::map<std::size_t, std::size_t> by_elements;
  for (const std::size_t i : among) {
    const Tensor& output = facts.outputs[i];
    const Shape& shape = output.shape;
    bool holds_them = shape.size() == 3 && (shape[1] == channels || shape[2] == channels);
    if (lists_keypoints(shape, facts.size)) {
      holds_them = shape[1] * shape[2] == channels;
    } else if (shape.size() == 4) {
      const std::int64_t its = channels_of(output, facts.size);
      holds_them = its == channels || (its == 3 * channels && channels > 1);
    }
    if (holds_them) by_elements[output.element_count()] = i;
  }
  Positions found;
  for (const auto& [elements, position] : by_elements) found.push_back(position);
  return found;
}

bool is_grid(const Shape& shape, Size size) {
  for (int stride = 4; stride <= 128 && !shape.empty(); stride *= 2) {
    const std::array<std::int64_t, 2> cells{(size.height + stride - 1) / stride,
                                            (size.width + stride - 1) / stride};
    if (std::search(shape.begin() + 1, shape.end(), cells.begin(), cells.end()) != shape.end()) return true;
  }
  return false;
}

/// A joined output may come with the raw grids that it was made from.
Positions without_raw_grids(const ModelFacts& facts, const Recipe& recipe, Positions head) {
  const auto is_map = [&](std::size_t i) {
    const Shape& shape = facts.outputs[i].shape;
    return std::ranges::count_if(shape, [](std::int64_t axis) { return axis > 1; }) >= 3 &&
           (recipe.head || is_grid(shape, facts.size));
  };
  if (std::ranges::count_if(head, is_map) + 1 != std::ssize(head)) return head;
  const std::size_t joined = *std::ranges::find_if_not(head, is_map);
  return facts.outputs[joined].shape.size() == 3 ? Positions{joined} : head;
}

/// With the parts in outputs of their own, and with them after the scores.
std::vector<YoloOutputs> ways_with(const ModelFacts& facts, const Recipe& recipe, const ObjectParts& parts) {
  Positions rest;
  for (std::size_t i = 0; i < facts.outputs.size(); ++i) {
    if (i != parts.prototypes) rest.push_back(i);
  }
  std::vector<YoloOutputs> ways;
  const Positions apart = parts.channels > 0 ? outputs_of_parts(facts, rest, parts.channels) : Positions{};
  Positions order = rest;
  std::erase_if(order, [&](std::size_t i) { return std::ranges::count(apart, i) > 0; });
  if (!apart.empty() && !order.empty()) {
    order = without_raw_grids(facts, recipe, order);
    order.insert(order.end(), apart.begin(), apart.end());
    ways.push_back({order, static_cast<int>(apart.size()), parts});
  }
  ways.push_back({without_raw_grids(facts, recipe, rest), 0, parts});
  return ways;
}

constexpr ObjectParts with_angle{.channels = 1, .angle = true};

/// The metadata speaks of the model's own outputs.
bool is_known_to_turn(const ModelFacts& facts, const Recipe& recipe) {
  return recipe.task == TaskKind::obb || (facts.metadata.exported_task == "obb" && recipe.outputs.empty());
}

}  // namespace

std::vector<YoloOutputs> ways_to_share(const ModelFacts& facts, const Recipe& recipe) {
  if (is_known_to_turn(facts, recipe)) return ways_with(facts, recipe, with_angle);
  const ObjectParts parts = parts_of(facts, recipe, guess_keypoints(facts, recipe));
  std::vector<YoloOutputs> ways = ways_with(facts, recipe, parts);
  // Keypoints may have been cut off, but prototypes are never there for nothing.
  if (parts.keypoints) ways.push_back(ways_with(facts, recipe, {}).back());
  return ways;
}

std::vector<YoloOutputs> ways_with_hidden_parts(const ModelFacts& facts, const Recipe& recipe) {
  const std::string& exported = facts.metadata.exported_task;
  if (recipe.keypoints || is_known_to_turn(facts, recipe) || (!exported.empty() && exported != "obb"))
    return {};
  std::vector<YoloOutputs> ways = ways_with(facts, recipe, with_angle);
  ways.push_back(ways_with(facts, recipe, {.keypoints = face_keypoints, .channels = 10}).back());
  const Shape& shape = facts.outputs[0].shape;
  if (facts.outputs.size() == 1 && shape.size() == 3 &&
      std::ranges::count(shape, 4 + 1 + coco_channels) > 0 && has_one_class(recipe)) {
    ways.push_back({{0}, 0, {.keypoints = coco_keypoints, .channels = coco_channels}});
  }
  for (YoloOutputs& way : ways) way.is_guessed = true;
  return ways;
}

std::vector<Tensor> picked(std::span<const Tensor> outputs, std::span<const std::size_t> order) {
  std::vector<Tensor> chosen;
  chosen.reserve(order.size());
  for (const std::size_t i : order) chosen.push_back(outputs[i]);
  return chosen;
}

}  // namespace inferry::families
