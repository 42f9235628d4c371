// Whether a rewritten model finds what the original does, in a picture without objects.
#pragma once

#include <vector>

#include "inferry/result.h"

namespace inferry::predict {

using Detections = std::vector<Detection>;

/// Why the original's answers may be less exact than those of its head maps.
struct Rounding {
  bool quantized = false;
  float pixels = 0;  ///< How far the rounded weights of its tail may move a box.
};

/// Whether the best of each list have a match in the other. `wanted` may stop short of `found`'s weakest.
bool detections_match(const Detections& wanted, Detections found, Size size, Rounding rounding);

/// Whether a sample of `wanted` has its masks or keypoints in the matches among `found`.
bool parts_match(const Detections& wanted, const Detections& found, Size size, Rounding rounding);

}  // namespace inferry::predict
