// The polygons of COCO's annotations, for the command's `eval`. Like all of `detail`, this is not promised.
#pragma once

#include <span>

#include "inferry/result.h"

namespace inferry::detail {

/// The pixels inside any of the polygons, exactly as pycocotools chooses them. Each is x, y, x, y and so on.
INFERRY_API Mask mask_from_polygons(std::span<const std::vector<double>> polygons, Size size);

}  // namespace inferry::detail
