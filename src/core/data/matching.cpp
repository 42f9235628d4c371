#include "inferry/matching.h"

#include <cmath>
#include <optional>
#include <tuple>

#include "core/data/quadrilateral.h"

namespace inferry {
namespace {

std::optional<Quadrilateral> outline_of(const Detection& object) {
  Quadrilateral outline{};
  if (object.corners.size() != outline.size()) return std::nullopt;
  for (std::size_t i = 0; i < outline.size(); ++i) outline[i] = {object.corners[i][0], object.corners[i][1]};
  return outline;
}

}  // namespace

float iou(const Detection& a, const Detection& b) {
  const float upright = iou(a.box, b.box);
  if (upright == 0) return 0;
  const std::optional<Quadrilateral> first = outline_of(a);
  const std::optional<Quadrilateral> second = outline_of(b);
  return first && second ? static_cast<float>(iou_of_outlines(*first, *second)) : upright;
}

float keypoint_drift(const Detection& wanted, const Detection& found) {
  float distance = 0;
  float visible = 0;
  for (std::size_t i = 0; i < std::min(wanted.keypoints.size(), found.keypoints.size()); ++i) {
    const Keypoint& point = wanted.keypoints[i];
    if (point.score < 0.5F) continue;  // Where a hidden joint lies is a guess.
    distance += std::hypot(point.x - found.keypoints[i].x, point.y - found.keypoints[i].y);
    ++visible;
  }
  const Box& box = wanted.box;
  return distance == 0 ? 0 : distance / visible / std::hypot(box.x2 - box.x1, box.y2 - box.y1);
}

std::vector<const Detection*> match_detections(
    std::span<const Detection> wanted, std::span<const Detection> found, Matching matching,
    const std::function<float(const Detection& wanted, const Detection& found)>& likeness) {
  std::vector<std::tuple<float, std::size_t, std::size_t>> pairs;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    for (std::size_t j = 0; j < found.size(); ++j) {
      if (const float alike = likeness(wanted[i], found[j]); alike > 0) pairs.emplace_back(-alike, i, j);
    }
  }
  std::ranges::sort(pairs);

  std::vector<const Detection*> matches(wanted.size());
  std::vector<bool> is_taken(found.size());
  for (const auto& [rank, i, j] : pairs) {
    if (matches[i] != nullptr || is_taken[j]) continue;
    matches[i] = &found[j];
    is_taken[j] = matching == Matching::one_to_one;
  }
  return matches;
}

}  // namespace inferry
