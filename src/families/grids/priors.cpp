#include "families/grids/priors.h"

#include <algorithm>
#include <cmath>

namespace inferry::families::grids {
namespace {

// SSD's variances, which all its descendants kept.
constexpr float centre_variance = 0.1F;
constexpr float size_variance = 0.2F;

struct PriorBoxes {
  std::vector<float> anchors;
  bool fills_picture;

  /// Its origin is the prior's centre, and its scale the prior's size.
  KeypointCoding prior(const Table& table, std::int64_t row) const {
    const Cell cell = table.cell(row);
    std::size_t anchor = cell.anchor;
    for (int level = 0; level < cell.level; ++level) anchor += table.block->grids[level].anchors;
    const auto width = static_cast<float>(table.size.width);
    const auto height = static_cast<float>(table.size.height);
    const std::array size{anchors[2 * anchor], anchors[2 * anchor + 1]};
    if (!fills_picture)
      return {.scale = size, .origin = {(cell.x + 0.5F) * cell.stride, (cell.y + 0.5F) * cell.stride}};
    return {.scale = {std::min(size[0], width), std::min(size[1], height)},
            .origin = {(cell.x + 0.5F) * width / static_cast<float>(cell.grid.width),
                       (cell.y + 0.5F) * height / static_cast<float>(cell.grid.height)}};
  }

  Box box(const Table& table, std::int64_t row) const {
    const KeypointCoding own = prior(table, row);
    const auto centre = [&](int axis) {
      return own.origin[axis] + table.parts[1].at(row, axis) * centre_variance * own.scale[axis];
    };
    const auto side = [&](int axis) {
      return std::exp(table.parts[1].at(row, 2 + axis) * size_variance) * own.scale[axis];
    };
    return from_centre(centre(0), centre(1), side(0), side(1));
  }

  KeypointCoding landmarks(const Table& table, std::int64_t row) const {
    KeypointCoding own = prior(table, row);
    for (float& scale : own.scale) scale *= centre_variance;
    return own;
  }
};

}  // namespace

const Priors& ultraface_priors() {
  static const Priors priors{
      "UltraFace", {{8, 3}, {16, 2}, {32, 2}, {64, 3}}, {10, 16, 24, 32, 48, 64, 96, 128, 192, 256}};
  return priors;
}

const Priors& retinaface_priors() {
  static const Priors priors{"RetinaFace", {{8, 2}, {16, 2}, {32, 2}}, {16, 32, 64, 128, 256, 512}};
  return priors;
}

bool has_background_first(const Parts& scores) {
  const bool are_ready = are_probabilities(scores);
  // The margin of logits is more than a list's score has over its class of 0.
  const auto is_background = [margin = are_ready ? 0.0F : 1.0F](const Matrix& part, std::int64_t row) {
    const float rival = kernels::peak_of(part.channel_range(1, part.channels - 1), row).value;
    return part.at(row, 0) > std::max(rival + margin, 0.0F);
  };
  // A row or two may do so by chance.
  return scores[0].cells >= 4 && share_of_rows(scores, is_background) > 0.7 &&
         (!are_ready || are_softmaxed(scores));
}

bool are_offsets(const Parts& boxes) {
  const double with_a_low_one = share_of_rows(boxes, [](const Matrix& part, std::int64_t row) {
    const Box box = box_in(part, row, true);
    return std::min({box.x1, box.y1, box.x2, box.y2}) <= 0;
  });
  return with_a_low_one > 0.4 && are_mostly_within(boxes, -16, 16) && !follows_rows(boxes);
}

Coding without_background(Attempt& attempt) {
  attempt.assume_activation(are_probabilities(attempt.probed(0)) ? Activation::none : Activation::softmax);
  std::vector<Slice>& slices = attempt.blocks[0].slices;
  const Slice all = slices[0];
  slices[0] = all.range(1, all.channels - 1);
  slices.insert(slices.begin() + 2, all);
  if (attempt.match.defaults.activation != Activation::softmax) return {};
  return {.score = [](const Table& table, const kernels::Peak& best) {
    return kernels::Peak{best.cell, best.channel, softmax_of(table.parts[2], best.cell, best.value)};
  }};
}

void use_priors(Attempt& attempt, const Priors& priors, bool fills_picture, Coding& coding) {
  std::vector<float> usual;
  for (const float side : priors.sides) usual.insert(usual.end(), {side, side});
  attempt.assume_anchors(priors.family, usual, priors.sides.size());
  attempt.blocks[0].grids = priors.grids;
  const PriorBoxes boxes{attempt.match.defaults.anchors, fills_picture};
  coding.box = std::bind_front(&PriorBoxes::box, boxes);
  if (attempt.match.defaults.keypoints) coding.landmarks = std::bind_front(&PriorBoxes::landmarks, boxes);
}

}  // namespace inferry::families::grids
