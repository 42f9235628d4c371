#pragma once

#include "inferry/result.h"

namespace inferry::media {

/// RGB of the map's size. A made picture is itself. Other values go from dark violet at the map's least to
/// yellow at its greatest, on a scale of even lightness steps.
Frame picture_of(const PixelMap& map);

}  // namespace inferry::media
