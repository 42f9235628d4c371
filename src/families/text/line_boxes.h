#pragma once

#include "families/recognition/family.h"
#include "families/text/regions.h"

namespace inferry::families::text {

/// Empty unless the output has one value for each pixel of an input of that size.
std::optional<ProbabilityMap> map_in(const Tensor& output, Size input, bool has_logits);

/// Makes oriented boxes of a DB map, in reading order.
Decoder line_boxes(const Recipe& recipe);

inline constexpr int usual_line_limit = 1000;

}  // namespace inferry::families::text
