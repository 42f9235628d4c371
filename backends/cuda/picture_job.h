#pragma once

#include <optional>

#include "core/data/image_transform.h"
#include "cuda/pixel.h"

namespace inferry::cuda {

/// For one item of a dense tensor of that shape, with the planes still in the frame's memory.
/// Nothing if the shape does not tell where the channels are, or for a filter that the kernel lacks.
std::optional<PictureJob> plan_picture(const Frame& frame, const ImageTransform& transform,
                                       const Shape& tensor);

}  // namespace inferry::cuda
