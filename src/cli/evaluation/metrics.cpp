#include "cli/evaluation/metrics.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/evaluation/similarity.h"
#include "inferry/matching.h"

namespace inferry::cli {
namespace {

// Of one class in one picture, COCO scores only so many detections.
constexpr std::size_t most_objects = 100;
constexpr std::size_t most_poses = 20;

std::vector<const Truth*> all_truths(const Dataset& dataset) {
  std::vector<const Truth*> all;
  for (const auto& [path, sample] : dataset.samples) {
    for (const auto& [number, truths] : sample.truths) {
      for (const Truth& truth : truths) all.push_back(&truth);
    }
  }
  return all;
}

TruthRole role_of(const Truth& truth) { return truth.is_crowd ? TruthRole::crowd : TruthRole::counted; }

TruthRole role_in_poses(const Truth& truth) {
  return truth.is_crowd || truth.has_labelled_keypoints ? role_of(truth) : TruthRole::ignored;
}

void count_matches(const ClassInPicture& seen, TruthRole (*role)(const Truth&), std::size_t most,
                   Metric& metric, const PrecisionCounts::Similarity& similarity) {
  std::vector<TruthRole> roles;
  for (const Truth& truth : seen.truths) roles.push_back(role(truth));
  std::vector<float> scores;
  for (std::size_t i = 0; i < std::min(seen.detections.size(), most); ++i)
    scores.push_back(seen.detections[i]->score);
  metric.counts[seen.number].add(seen.image, roles, scores, similarity);
}

}  // namespace

Metric mask_metric(const Dataset& dataset) {
  const std::vector<const Truth*> truths = all_truths(dataset);
  const auto lacking = std::ranges::count_if(truths, [](const Truth* truth) { return !truth->has_mask(); });
  Metric metric{"masks", "mask_"};
  if (lacking > 0)
    metric.obstacle = fmt::format("Of the {} labelled objects, {} have none.", truths.size(), lacking);
  if (lacking == std::ssize(truths)) metric.obstacle = "The labels have none.";
  return metric;
}

std::size_t keypoints_in(const Dataset& dataset) {
  for (const Truth* truth : all_truths(dataset)) {
    if (!truth->keypoints.empty()) return truth->keypoints.size();
  }
  return 0;
}

Metric keypoint_metric(const Dataset& dataset) {
  const std::vector<const Truth*> truths = all_truths(dataset);
  const std::size_t keypoints = keypoints_in(dataset);
  const auto is_counted = [](const Truth* truth) { return role_in_poses(*truth) == TruthRole::counted; };
  const auto differs = [&](const Truth* truth) {
    return !truth->keypoints.empty() && truth->keypoints.size() != keypoints;
  };
  Metric metric{"keypoints", "keypoint_"};
  if (std::ranges::any_of(truths, differs))
    metric.obstacle = "The labelled objects differ in how many they have; choose some with --classes.";
  if (std::ranges::none_of(truths, is_counted)) metric.obstacle = "The labels have none.";
  return metric;
}

void score_boxes(const ClassInPicture& seen, Metric& metric) {
  count_matches(seen, role_of, most_objects, metric, [&](std::size_t d, std::size_t t) {
    return iou<double>(seen.detections[d]->box, seen.truths[t].box, seen.truths[t].is_crowd);
  });
}

void score_masks(const ClassInPicture& seen, Metric& metric) {
  for (const Detection* found : seen.detections) metric.is_given |= found->mask.has_value();
  if (!metric.obstacle.empty()) return;
  std::vector<std::optional<Mask>> masks(seen.truths.size());
  count_matches(seen, role_of, most_objects, metric, [&](std::size_t d, std::size_t t) {
    const std::optional<Mask>& found = seen.detections[d]->mask;
    if (!found) return 0.0;
    if (!masks[t]) masks[t] = mask_of(seen.truths[t], seen.size);
    return mask_iou(*found, *masks[t], seen.truths[t].is_crowd);
  });
}

void score_keypoints(const ClassInPicture& seen, std::span<const double> sigmas, Metric& metric) {
  for (const Detection* found : seen.detections) {
    const std::size_t count = found->keypoints.size();
    metric.is_given |= count > 0;
    if (count > 0 && count != sigmas.size() && metric.obstacle.empty())
      metric.obstacle =
          fmt::format("It gives {} for an object, and the labels have {}.", count, sigmas.size());
  }
  if (!metric.obstacle.empty()) return;
  count_matches(seen, role_in_poses, most_poses, metric, [&](std::size_t d, std::size_t t) {
    return keypoint_similarity(seen.detections[d]->keypoints, seen.truths[t], sigmas);
  });
}

}  // namespace inferry::cli
