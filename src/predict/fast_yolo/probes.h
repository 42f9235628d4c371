// What the equivalence check shows a model, and how it measures the maps that come back.
#pragma once

#include <span>

#include "core/data/image_transform.h"
#include "inferry/frame.h"
#include "inferry/tensor.h"

namespace inferry::predict {

/// Rectangles of many sizes and colours, one over the other, so that no two cells see the same.
Frame probe_picture(Size size);

/// Coarse noise. With it a mask shows every weight, where a probe's own prototypes may leave all masks empty.
Tensor noisy_prototypes(std::int64_t channels, Size size);

/// Of a map with the middle of a larger one, in how each channel varies from cell to cell. Cells next to
/// where only one has padding differ by right, and are left out.
double correlation(const Tensor& small, const Tensor& large);

/// Over all channels of those cells. Infinite if the shapes differ.
double mean_error(const Tensor& found, const Tensor& wanted, std::span<const Rect> areas);

}  // namespace inferry::predict
