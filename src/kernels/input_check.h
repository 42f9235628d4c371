#pragma once

#include "core/data/image_transform.h"
#include "inferry/tensor.h"

namespace inferry::kernels {

/// What a picture can show to be right. A flat one would hide any fault, and a grey one exchanged colours.
enum class Proven { nothing, shapes, colours };

/// Throws unless `prepared` holds what `Preprocessor` makes of the picture, as far as another filter allows:
/// the means of small blocks are compared.
Proven require_as_on_host(const Tensor& prepared, const Frame& picture, const ImageTransform& transform);

}  // namespace inferry::kernels
