#include "core/comparison/agreement.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/comparison/pixels.h"
#include "core/data/tensor.h"
#include "inferry/matching.h"

namespace inferry::verification {
namespace {

using Detections = std::vector<Detection>;

constexpr float least_iou = 0.5F;

/// A match with less than this share of the score has as good as lost the object.
constexpr float least_score_ratio = 0.25F;

/// So that a line counts even if its score is 0.
constexpr float least_text_weight = 0.01F;

float likeness(const Detection& a, const Detection& b) {
  const float shared = a.class_id == b.class_id ? iou(a, b) : 0;
  return shared >= least_iou ? shared * std::min(a.score, b.score) : 0;
}

void compare_parts(const Detection& reference, const Detection& target, Agreement& agreement) {
  if (reference.mask && target.mask)
    agreement.mask_iou.add(iou(*reference.mask, *target.mask), reference.score);
  if (reference.keypoints.size() != target.keypoints.size()) return agreement.keypoint_drift.add(1);
  const float drift = keypoint_drift(reference, target);
  for (std::size_t i = 0; i < reference.keypoints.size(); ++i) {
    const float visibility = reference.keypoints[i].score;
    agreement.visibility_drift.add(std::abs(visibility - target.keypoints[i].score), reference.score);
    if (visibility >= 0.5F) agreement.keypoint_drift.add(drift, reference.score);
  }
}

void compare_objects(const Detections& reference, const Detections& target, float conf, bool have_boxes,
                     Agreement& agreement) {
  const auto add = [&](const Detection& one, const Detection* match) {
    const float high = std::max(one.score, match != nullptr ? match->score : 0);
    const float low = match != nullptr ? std::min(one.score, match->score) : 0;
    const float shared = match != nullptr ? iou(one, *match) : 0;
    if (high == 0) return;
    // A softmax leaves one or two classes nearly all of the weight, and their luck would decide.
    agreement.difference.add(1 - shared * low / high, have_boxes ? high : std::sqrt(high));
    if (high < conf) return;
    const bool is_matched = match != nullptr && low >= least_score_ratio * high;
    agreement.matched.add(is_matched ? 1 : 0, high);
    if (!is_matched) return;
    agreement.score_drift.add(high - low, high);
    if (have_boxes) agreement.box_iou.add(shared, high);
    compare_parts(one, *match, agreement);
  };
  const auto matches = match_detections(reference, target, Matching::one_to_one, likeness);
  for (std::size_t i = 0; i < reference.size(); ++i) add(reference[i], matches[i]);
  for (const Detection& extra : target) {
    if (std::ranges::count(matches, &extra) == 0) add(extra, nullptr);
  }
}

/// Classes are objects that all lie in one place, and those count that are best on either side.
void compare_classes(const Result& reference, const Result& target, Agreement& agreement) {
  const auto as_objects = [](const Result& result) {
    Detections objects;
    for (const auto& [label, class_id, score] : result.classes)
      objects.push_back({{}, class_id, score, {0, 0, 1, 1}});
    return objects;
  };
  const auto best = [](const Result& result) { return result.classes.empty() ? 1 : result.classes[0].score; };
  const float conf = std::min(best(reference), best(target));
  compare_objects(as_objects(reference), as_objects(target), conf, false, agreement);
}

void compare_tensors(const std::vector<Tensor>& reference, const std::vector<Tensor>& target,
                     Agreement& agreement) {
  double worst = reference.size() == target.size() ? 0 : 1;
  for (std::size_t i = 0; i < std::min(reference.size(), target.size()); ++i) {
    const Tensor* named = find_named(target, reference[i].name);
    worst =
        std::max(worst, std::min(relative_error(reference[i], named != nullptr ? *named : target[i]), 1.0));
  }
  agreement.tensor_error.add(worst);
  agreement.difference.add(worst);
}

void compare_embeddings(const std::vector<float>& reference, const std::vector<float>& target,
                        Agreement& agreement) {
  const auto dot = [](const std::vector<float>& a, const std::vector<float>& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  const double lengths = std::sqrt(dot(reference, reference) * dot(target, target));
  const bool are_comparable = reference.size() == target.size() && lengths > 0;
  const double cosine = are_comparable ? std::min(dot(reference, target) / lengths, 1.0) : 0;
  agreement.cosine.add(cosine);
  // The root grows as the distance between the two does, where the cosine hardly moves at first.
  agreement.difference.add(std::sqrt(1 - std::max(cosine, 0.0)));
}

void compare_maps(const PixelMap& reference, const std::optional<PixelMap>& target, Agreement& agreement) {
  const double error = target ? map_error(reference, *target) : std::numeric_limits<double>::infinity();
  agreement.map_error.add(std::min(error, 1.0));
  // It is not cut off at 1, so that mending one of two gross faults shows.
  agreement.difference.add(1 - 1 / (1 + error));
}

void compare_texts(const Result& reference, const Result& target, Agreement& agreement) {
  const std::string wanted = reference.text.value_or("");
  const bool is_same = wanted == target.text.value_or("");
  if (is_same && wanted.empty()) return;
  const auto [low, high] = std::minmax(reference.score, target.score);
  const double weight = std::max(high, least_text_weight);
  agreement.same_text.add(is_same ? 1 : 0, weight);
  if (is_same) agreement.score_drift.add(high - low, weight);
  // The scores of legible text all lie just below 1, so the root is taken.
  agreement.difference.add(is_same ? std::sqrt((high - low) / weight) : 1, weight);
}

/// For each element, whether its channel stays within -1 and 1. Only a table has such channels, on its
/// shorter axis.
std::vector<bool> in_small_channels(const Shape& shape, const std::vector<float>& values) {
  std::vector<bool> small(values.size());
  if (shape.size() != 3 || shape[0] != 1 || values.empty()) return small;
  const auto columns = static_cast<std::size_t>(shape[2]);
  const auto channel_of = [&](std::size_t i) { return shape[1] < shape[2] ? i / columns : i % columns; };
  std::vector<bool> is_large(std::min(shape[1], shape[2]));
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::abs(values[i]) > 1) is_large[channel_of(i)] = true;
  }
  for (std::size_t i = 0; i < values.size(); ++i) small[i] = !is_large[channel_of(i)];
  return small;
}

}  // namespace

double relative_error(const Tensor& reference, const Tensor& target) {
  constexpr double infinite = std::numeric_limits<double>::infinity();
  if (reference.element_count() != target.element_count()) return infinite;
  const std::vector<float> wanted = reference.to_floats();
  const std::vector<float> found = target.to_floats();
  const std::vector<bool> small = in_small_channels(reference.shape, wanted);
  std::array<double, 2> errors{};
  std::array<double, 2> sizes{};
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (!std::isfinite(wanted[i]) || !std::isfinite(found[i])) {
      if (wanted[i] != found[i] && !(std::isnan(wanted[i]) && std::isnan(found[i]))) return infinite;
      continue;
    }
    const double value = wanted[i];
    errors[small[i] ? 1 : 0] += (value - found[i]) * (value - found[i]);
    sizes[small[i] ? 1 : 0] += value * value;
  }
  const auto ratio = [&](std::size_t group) {
    return errors[group] == 0 ? 0 : std::sqrt(errors[group] / std::max(sizes[group], 1e-12));
  };
  return std::max(ratio(0), ratio(1));
}

void Agreement::operator+=(const Agreement& other) {
  for (const auto member : {&Agreement::matched, &Agreement::box_iou, &Agreement::mask_iou,
                            &Agreement::score_drift, &Agreement::keypoint_drift, &Agreement::visibility_drift,
                            &Agreement::tensor_error, &Agreement::cosine, &Agreement::segment_iou,
                            &Agreement::map_error, &Agreement::same_text, &Agreement::difference}) {
    this->*member += other.*member;
  }
  failures += other.failures;
}

std::vector<Figure> Agreement::figures(double tolerance) const {
  std::vector<Figure> all;
  const auto add = [&](const char* name, const Mean& mean, double limit, bool is_minimum) {
    if (mean.weight > 0) all.push_back({name, mean.value(), limit, is_minimum});
  };
  add("agreement", matched, 1 - tolerance, true);
  add("box_overlap", box_iou, 1 - tolerance, true);
  add("mask_overlap", mask_iou, 1 - tolerance, true);
  add("cosine", cosine, 1 - tolerance / 4, true);
  add("segment_overlap", segment_iou, 1 - tolerance, true);
  add("map_error", map_error, tolerance, false);
  add("text_agreement", same_text, 1 - tolerance, true);
  // Classes compete in a softmax, so one step of a quantized logit moves a score much further.
  add("score_drift", score_drift, box_iou.weight + same_text.weight > 0 ? tolerance / 2 : tolerance * 1.5,
      false);
  add("keypoint_drift", keypoint_drift, tolerance / 4, false);
  add("visibility_drift", visibility_drift, tolerance / 2, false);
  add("tensor_error", tensor_error, tolerance, false);
  return all;
}

bool Agreement::is_within(double tolerance) const {
  return failures == 0 && std::ranges::all_of(figures(tolerance), &Figure::passes);
}

Agreement compare(const Answer& reference, const Answer& target, float conf) {
  Agreement agreement{.failures = target.error.empty() && reference.error.empty() ? 0 : 1};
  const Result& wanted = reference.result;
  const Result& found = target.result;
  compare_objects(wanted.detections, found.detections, conf, true, agreement);
  // A gallery's names follow from the embedding, and a saved reference may have had another gallery.
  wanted.embedding.empty() ? compare_classes(wanted, found, agreement)
                           : compare_embeddings(wanted.embedding, found.embedding, agreement);
  compare_segments(wanted.segments, found.segments, agreement);
  if (wanted.map) compare_maps(*wanted.map, found.map, agreement);
  if (has_field(wanted.task, ResultField::text)) compare_texts(wanted, found, agreement);
  if (!wanted.outputs.empty()) compare_tensors(wanted.outputs, found.outputs, agreement);
  if (agreement.failures > 0) agreement.difference.add(1);
  return agreement;
}

Mean same_centres(const Answer& reference, const Answer& target, float conf) {
  const Size size = reference.result.size;
  Mean share;
  for (const Detection& one : reference.result.detections) {
    const Box& box = one.box;
    const bool is_cut = box.x1 < 1 || box.y1 < 1 || box.x2 > static_cast<float>(size.width - 1) ||
                        box.y2 > static_cast<float>(size.height - 1);
    if (one.score < conf || is_cut) continue;
    const auto is_match = [&](const Detection& other) {
      const Box& its = other.box;
      const float distance =
          std::hypot(box.x1 + box.x2 - its.x1 - its.x2, box.y1 + box.y2 - its.y1 - its.y2) / 2;
      return other.class_id == one.class_id && std::abs(other.score - one.score) < 0.1F &&
             distance < 0.05F * std::hypot(box.x2 - box.x1, box.y2 - box.y1);
    };
    share.add(std::ranges::any_of(target.result.detections, is_match) ? 1 : 0, one.score);
  }
  return share;
}

}  // namespace inferry::verification
