#pragma once

#include "inferry/result.h"

namespace inferry::media {

/// RGB of the map's size. A made picture is itself. Other values go from dark violet at the map's least to
/// yellow at its greatest, on a scale of even lightness steps.
Frame picture_of(const PixelMap& map);

/// Draws that picture between the map's corners, which are in pixels of `source`, on RGB of any size.
void inlay(const PixelMap& map, Size source, const Frame& rgb);

}  // namespace inferry::media
