// The masks of COCO's annotations, for the command's `eval`. Like all of `detail`, they are not promised.
#pragma once

#include <span>
#include <string_view>

#include "inferry/result.h"

namespace inferry::detail {

/// The inverse of `Mask::counts`. Throws unless the text is the runs of a mask of that size.
INFERRY_API Mask mask_from_rle(std::string_view counts, Size size);

/// The pixels inside any of the polygons, exactly as pycocotools chooses them. Each is x, y, x, y and so on.
INFERRY_API Mask mask_from_polygons(std::span<const std::vector<double>> polygons, Size size);

}  // namespace inferry::detail
