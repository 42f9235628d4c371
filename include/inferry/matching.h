// How alike two objects are, and which objects of two lists are the same.
#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "inferry/result.h"

namespace inferry {
namespace detail {

template <class Real = float>
constexpr Real area(const Box& box) {
  return Real{box.x2 - box.x1} * Real{box.y2 - box.y1};
}

constexpr Box intersection(const Box& a, const Box& b) {
  return {std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2), std::min(a.y2, b.y2)};
}

}  // namespace detail

/// Intersection over union. With a crowd it is, by COCO's rule, the share of `a` that lies within the crowd.
template <class Real = float>
constexpr Real iou(const Box& a, const Box& b, bool b_is_crowd = false) {
  const Box common = detail::intersection(a, b);
  if (common.x2 <= common.x1 || common.y2 <= common.y1) return 0;
  const Real shared = detail::area<Real>(common);
  return shared /
         (b_is_crowd ? detail::area<Real>(a) : detail::area<Real>(a) + detail::area<Real>(b) - shared);
}

/// Of their oriented boxes if both have `corners`, and else of their upright ones.
INFERRY_API float iou(const Detection& a, const Detection& b);

/// For masks of one size; 1 if both are empty.
INFERRY_API float iou(const Mask& a, const Mask& b);

/// How far the visible keypoints of `wanted` lie from those of `found` on average, as a share of its
/// diagonal.
INFERRY_API float keypoint_drift(const Detection& wanted, const Detection& found);

enum class Matching { one_to_one, many_to_one };

/// For each of `wanted`, its match in `found`, or null. The likest pairs go first, and none of likeness 0.
INFERRY_API std::vector<const Detection*> match_detections(
    std::span<const Detection> wanted, std::span<const Detection> found, Matching matching,
    const std::function<float(const Detection& wanted, const Detection& found)>& likeness);

}  // namespace inferry
