#include "predict/fast_yolo/agreement.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "inferry/matching.h"

namespace inferry::predict {
namespace {

constexpr std::size_t least_compared = 24;

struct Tolerance {
  Size size;
  bool quantized;
  float rounded_pixels;

  float slack() const { return quantized ? 0.02F : 1e-4F; }
  float reach() const { return (quantized ? 0.012F : 0.002F) * static_cast<float>(size.width); }

  bool operator()(const Detection& a, const Detection& b) const {
    const float distance = std::max({std::abs(a.box.x1 - b.box.x1), std::abs(a.box.y1 - b.box.y1),
                                     std::abs(a.box.x2 - b.box.x2), std::abs(a.box.y2 - b.box.y2)});
    return distance <= reach() + rounded_pixels &&
           std::abs(a.score - b.score) <= (quantized ? 0.2F : 0.03F) * a.score + slack() &&
           (a.class_id == b.class_id || a.score <= slack());
  }

  /// From 0 to 1: the IoU of the masks, or the share of the keypoints that agree.
  float likeness_of_parts(const Detection& a, const Detection& b) const {
    if (a.mask && b.mask) return iou(*a.mask, *b.mask);
    if (a.keypoints.empty() || a.keypoints.size() != b.keypoints.size()) return 0;
    float agreeing = 0;
    for (std::size_t i = 0; i < a.keypoints.size(); ++i) {
      const Keypoint& one = a.keypoints[i];
      const Keypoint& other = b.keypoints[i];
      // A quantized tail rounds them once more than it does boxes.
      const bool is_near =
          std::max(std::abs(one.x - other.x), std::abs(one.y - other.y)) <= (quantized ? 2 : 1) * reach();
      if (is_near && std::abs(one.score - other.score) <= (quantized ? 0.1F : 0.01F)) ++agreeing;
    }
    return agreeing / static_cast<float>(a.keypoints.size());
  }
};

}  // namespace

bool detections_match(const Detections& wanted, Detections found, Size size, Rounding rounding) {
  const Tolerance is_match{size, rounding.quantized, rounding.pixels};
  const auto best_are_in = [&](const Detections& these, const Detections& those) {
    // A head that ends in a top-k lists one cell under several classes, so matches may be shared.
    const auto best = std::span(these).first(std::min(least_compared, these.size()));
    return std::ranges::count(match_detections(best, those, Matching::many_to_one, is_match), nullptr) == 0;
  };
  if (wanted.size() < least_compared || !best_are_in(wanted, found)) return false;
  std::erase_if(found,
                [&](const Detection& one) { return one.score <= wanted.back().score + is_match.slack(); });
  return best_are_in(found, wanted);
}

bool parts_match(const Detections& wanted, const Detections& found, Size size, Rounding rounding) {
  const Tolerance is_match{size, rounding.quantized, rounding.pixels};
  float sum = 0;
  float compared = 0;
  for (std::size_t i = 0; i < wanted.size(); i += wanted.size() / 128 + 1, ++compared) {
    float best = 0;
    for (const Detection& other : found) {
      if (is_match(wanted[i], other)) best = std::max(best, is_match.likeness_of_parts(wanted[i], other));
    }
    sum += best;
  }
  const bool has_masks = !wanted.empty() && wanted[0].mask;
  // A mask ends at its box, which may round to another pixel.
  const float least = rounding.quantized ? 0.85F : !has_masks ? 0.995F : rounding.pixels > 0 ? 0.85F : 0.95F;
  return wanted.size() >= least_compared && sum >= least * compared;
}

}  // namespace inferry::predict
