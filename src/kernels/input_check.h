#pragma once

#include "core/data/image_transform.h"
#include "inferry/tensor.h"

namespace inferry::kernels {

/// Throws unless `prepared` holds what `Preprocessor` makes of the picture, as far as another filter allows:
/// the means of small blocks are compared. False if the picture is too flat to prove anything.
bool require_as_on_host(const Tensor& prepared, const Frame& picture, const ImageTransform& transform);

}  // namespace inferry::kernels
