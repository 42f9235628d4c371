#pragma once

#include "inferry/result.h"

namespace inferry::pipeline {

using Outline = std::vector<std::array<float, 2>>;

/// Around its pixels; empty if it has none.
Box bounds_of(const Mask& mask);

/// One polygon for the whole mask, within a pixel of its edge. Its parts and holes are joined by cuts of no
/// width, the largest 64 of them. Empty if it has no pixels.
Outline outline_of(const Mask& mask);

}  // namespace inferry::pipeline
