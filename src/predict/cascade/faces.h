// Models that recognise faces were trained on crops in which the eyes, nose and mouth are always in one
// place.
#pragma once

#include <optional>
#include <span>

#include "kernels/warp.h"

namespace inferry::predict {

inline constexpr Size arcface_size{112, 112};

/// The crop of that size in which the keypoints come nearest to ArcFace's template, by least squares, if it
/// is only turned, scaled and moved. Empty unless they are five, and lie as a face's do: the eyes, the nose
/// and the corners of the mouth, each pair from the picture's left.
std::optional<kernels::Warp> aligned_face(std::span<const Keypoint> keypoints, Size size, float margin);

}  // namespace inferry::predict
