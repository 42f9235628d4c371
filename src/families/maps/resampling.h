// From a map's cells back to the pixels of the picture, without the padding.
#pragma once

#include "families/maps/map.h"
#include "kernels/filter.h"

namespace inferry::families::maps {

/// The whole pixels of the picture that the model saw.
Rect seen_part(const ImageTransform& transform);

/// Which cells make each pixel along one axis.
struct Axis {
  int first_cell = 0;  ///< Of those that lie over the picture, like `last_cell`.
  int last_cell = 0;
  kernels::Filter filter{};

  int cell(int pixel, int tap = 0) const {
    return std::min(first_cell + filter.origin + filter.first[pixel] + tap, last_cell);
  }
  float weight(int pixel, int tap) const { return filter.tap(tap)[pixel]; }
};

struct Axes {
  /// For `size` pixels over the part of the picture that the model saw.
  Axes(Size grid, const ImageTransform& transform, Size size, kernels::Filter::Kind kind);

  Axis columns;
  Axis rows;
};

/// Dense float32 of [height, width, channels]. Throws for a value that is not finite.
Tensor resampled(const Map& map, const ImageTransform& transform, Size size, kernels::Filter::Kind kind);

/// With its least and greatest value.
PixelMap pixel_map_of(Tensor values);

}  // namespace inferry::families::maps
