#pragma once

#include <span>
#include <vector>

#include "core/data/image_transform.h"

namespace inferry::kernels {

/// A segmentation model's maps over its input, of which each object's mask is a weighted sum.
class Prototypes {
 public:
  /// `maps` has four axes, and the layout that its shape shows for an input of `transform`'s size.
  Prototypes(const Tensor& maps, const ImageTransform& transform);

  /// Where the sum, enlarged bilinearly to the picture, is over 0 within `box`, which is in the picture's
  /// pixels. Only the cells under the box are summed, and only pixels at the outline are looked at singly.
  Mask mask(std::span<const float> weights, const Box& box) const;

 private:
  std::vector<float> sum(std::span<const float> weights, const Rect& window) const;

  Tensor maps_;
  ImageTransform transform_;
  bool channels_last_;
  Size grid_;
};

/// The cells of prototypes with that grid which the mask of `box` reads.
Rect cells_under(const Box& box, const ImageTransform& transform, Size grid);

/// Whether a map of four axes over an input of `size` is NHWC: its rows and columns have the input's
/// proportions.
bool has_channels_last(const Shape& map, Size size);

inline int channels_of(const Tensor& map, Size size) {
  return static_cast<int>(map.shape[has_channels_last(map.shape, size) ? 3 : 1]);
}

}  // namespace inferry::kernels
