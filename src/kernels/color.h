#pragma once

#include <array>

#include "inferry/frame.h"

namespace inferry::kernels {

/// Three rows of three factors and an offset.
using Affine = std::array<std::array<float, 4>, 3>;

/// From a pixel's stored channels, in their order, to R, G and B; all on the 0 to 255 scale.
Affine to_rgb(const Frame& frame);

inline constexpr std::array<float, 3> luma_weights{0.299F, 0.587F, 0.114F};

}  // namespace inferry::kernels
