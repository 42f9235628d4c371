#pragma once

#include <complex>

#include "inferry/frame.h"
#include "inferry/result.h"

namespace inferry::kernels {

/// Where a crop lies in an upright picture, at any angle and scale. In both, a pixel's centre is at .5.
struct Warp {
  using Point = std::complex<double>;  ///< As x + iy, so a product turns clockwise.

  /// What the crop has where it reaches beyond the picture.
  enum class Border { replicate, black };

  Size size{};
  Point origin{};      ///< The crop's top left corner.
  Point across{1, 0};  ///< From one of its pixels to the next.
  Point down{0, 1};    ///< From one of its rows to the next.
  Border border = Border::replicate;

  Point to_picture(double x, double y) const { return origin + x * across + y * down; }
  Point to_crop(Point place) const;

  Warp upside_down() const { return {size, to_picture(size.width, size.height), -across, -down, border}; }
};

/// The crop as RGB, in new memory. It is OpenCV's bilinear `warpAffine`, but that a picture which shrinks to
/// less than half is averaged first. Only the pixels around the crop are read.
Frame warp_picture(const Frame& frame, const Warp& warp);

/// A mask of the crop, as one of the picture.
Mask unwarp_mask(const Mask& mask, const Warp& warp, Size picture);

}  // namespace inferry::kernels
