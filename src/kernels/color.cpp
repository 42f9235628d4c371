#include "kernels/color.h"

namespace inferry::kernels {
namespace {

Affine from_yuv(ColorMatrix matrix, ColorRange range) {
  // The shares of red and blue in luma, from ITU-R BT.601, BT.709 and BT.2020.
  constexpr std::array<std::array<float, 2>, 3> shares{
      {{0.299F, 0.114F}, {0.2126F, 0.0722F}, {0.2627F, 0.0593F}}};
  const auto [red, blue] = shares.at(static_cast<std::size_t>(matrix));
  const float green = 1 - red - blue;
  const bool limited = range == ColorRange::limited;
  const float luma = limited ? 255.0F / 219 : 1;
  const float chroma = limited ? 255.0F / 224 : 1;
  const float v_to_red = 2 * (1 - red) * chroma;
  const float u_to_blue = 2 * (1 - blue) * chroma;

  Affine rows{{{luma, 0, v_to_red},
               {luma, -u_to_blue * blue / green, -v_to_red * red / green},
               {luma, u_to_blue, 0}}};
  for (auto& row : rows) row[3] = -(limited ? 16 * luma : 0) - 128 * (row[1] + row[2]);
  return rows;
}

}  // namespace

Affine to_rgb(const Frame& frame) {
  switch (frame.format) {
    case PixelFormat::rgb:
    case PixelFormat::rgba: return {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    case PixelFormat::bgr:
    case PixelFormat::bgra: return {{{0, 0, 1}, {0, 1, 0}, {1, 0, 0}}};
    case PixelFormat::gray: return {{{1}, {1}, {1}}};
    default: return from_yuv(frame.matrix, frame.range);
  }
}

}  // namespace inferry::kernels
