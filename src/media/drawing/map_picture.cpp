#include "media/drawing/map_picture.h"

#include <cmath>

#include "core/data/frame.h"
#include "core/data/tensor.h"
#include "core/error.h"
#include "media/drawing/painter.h"

namespace inferry::media {
namespace {

/// Viridis, by Nathaniel Smith, Stefan van der Walt and Eric Firing (CC0), from nine of its colours.
std::array<Color, 256> colour_scale() {
  constexpr std::array<Color, 9> stops{Color{68, 1, 84}, {71, 44, 122},  {59, 81, 139},
                                       {44, 113, 142},   {33, 144, 141}, {39, 173, 129},
                                       {92, 200, 99},    {170, 220, 50}, {253, 231, 37}};
  std::array<Color, 256> scale{};
  for (std::size_t level = 0; level < scale.size(); ++level) {
    const double place = static_cast<double>(level) * 8 / 255;
    const std::size_t stop = std::min<std::size_t>(level * 8 / 255, 7);
    for (std::size_t i = 0; i < 3; ++i) {
      scale[level][i] = static_cast<std::uint8_t>(
          std::lround(std::lerp(stops[stop][i], stops[stop + 1][i], place - static_cast<double>(stop))));
    }
  }
  return scale;
}

/// NaN gives 0.
std::uint8_t byte_of(float fraction) {
  return fraction > 0 ? static_cast<std::uint8_t>(std::lrint(std::min(fraction, 1.0F) * 255)) : 0;
}

}  // namespace

Frame picture_of(const PixelMap& map) {
  const Shape& shape = map.values.shape;
  const bool is_picture = shape.size() == 3 && shape[2] == 3;
  if (map.values.data == nullptr || (shape.size() != 2 && !is_picture))
    fail_usage("a map of {} cannot be drawn; give it values of [height, width] or [height, width, 3]",
               format_shape(shape));
  static const std::array<Color, 256> scale = colour_scale();
  const Tensor values = as_float32(map.values);
  const float* value = values.values<float>().data();
  const float gain = map.max > map.min ? 1 / (map.max - map.min) : 0;
  Frame rgb = allocate_frame(PixelFormat::rgb, map.size());
  for (std::ptrdiff_t y = 0; y < rgb.size.height; ++y) {
    std::uint8_t* pixel = pixels_of(rgb) + y * rgb.planes[0].stride;
    for (int x = 0; x < rgb.size.width; ++x) {
      const Color color = is_picture ? Color{byte_of(value[0]), byte_of(value[1]), byte_of(value[2])}
                                     : scale[byte_of((*value - map.min) * gain)];
      pixel = std::copy(color.begin(), color.end(), pixel);
      value += is_picture ? 3 : 1;
    }
  }
  return rgb;
}

}  // namespace inferry::media
