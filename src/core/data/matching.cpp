#include "inferry/matching.h"

#include <cmath>
#include <tuple>

namespace inferry {
namespace {

using Outline = std::vector<std::array<double, 2>>;

/// Positive if its corners go clockwise in a picture.
double signed_area(const Outline& corners) {
  double twice = 0;
  for (std::size_t i = 0; i < corners.size(); ++i) {
    const auto& next = corners[(i + 1) % corners.size()];
    twice += corners[i][0] * next[1] - next[0] * corners[i][1];
  }
  return twice / 2;
}

Outline clockwise_outline(const Detection& object) {
  Outline corners;
  for (const auto& [x, y] : object.corners) corners.push_back({x, y});
  if (signed_area(corners) < 0) std::ranges::reverse(corners);
  return corners;
}

/// What lies to the right of a line, by Sutherland and Hodgman.
Outline right_of(const Outline& corners, const std::array<double, 2>& from, const std::array<double, 2>& to) {
  const auto depth = [&](const std::array<double, 2>& point) {
    return (to[0] - from[0]) * (point[1] - from[1]) - (to[1] - from[1]) * (point[0] - from[0]);
  };
  Outline kept;
  for (std::size_t i = 0; i < corners.size(); ++i) {
    const auto& here = corners[i];
    const auto& next = corners[(i + 1) % corners.size()];
    if (depth(here) >= 0) kept.push_back(here);
    if (depth(here) * depth(next) >= 0) continue;
    const double part = depth(here) / (depth(here) - depth(next));
    kept.push_back({std::lerp(here[0], next[0], part), std::lerp(here[1], next[1], part)});
  }
  return kept;
}

}  // namespace

float iou(const Detection& a, const Detection& b) {
  const float upright = iou(a.box, b.box);
  if (upright == 0 || a.corners.empty() || b.corners.empty()) return upright;
  const Outline first = clockwise_outline(a);
  const Outline second = clockwise_outline(b);
  Outline common = first;
  for (std::size_t i = 0; i < second.size(); ++i)
    common = right_of(common, second[i], second[(i + 1) % second.size()]);
  const double shared = std::min(signed_area(common), signed_area(second));
  return shared > 0 ? static_cast<float>(shared / (signed_area(first) + signed_area(second) - shared)) : 0;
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
