#include "media/drawing/map_picture.h"

#include <algorithm>
#include <cmath>

#include "core/data/frame.h"
#include "core/data/tensor.h"
#include "core/error.h"
#include "kernels/warp.h"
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

/// The pixels of a picture of that size that the box around a crop touches.
Rect hull_of(const kernels::Warp& crop, Size picture) {
  const auto [width, height] = crop.size;
  const std::array corners{crop.origin, crop.to_picture(width, 0), crop.to_picture(width, height),
                           crop.to_picture(0, height)};
  const auto span = [&](auto coordinate, double length) {
    const auto [low, high] = std::ranges::minmax(corners, {}, coordinate);
    const double start = std::clamp(std::floor(coordinate(low)), 0.0, length);
    const double end = std::clamp(std::ceil(coordinate(high)), start, length);
    return std::pair{static_cast<int>(start), static_cast<int>(end - start)};
  };
  const auto [x, columns] = span([](kernels::Warp::Point corner) { return corner.real(); }, picture.width);
  const auto [y, rows] = span([](kernels::Warp::Point corner) { return corner.imag(); }, picture.height);
  return {x, y, columns, rows};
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

void inlay(const PixelMap& map, Size source, const Frame& rgb) {
  using Place = kernels::Warp::Point;
  if (map.corners.size() != 4) return;
  const auto corner = [&](std::size_t i) {
    return Place(1.0 * map.corners[i][0] * rgb.size.width / source.width,
                 1.0 * map.corners[i][1] * rgb.size.height / source.height);
  };
  const Place top = corner(1) - corner(0);
  const Place left = corner(3) - corner(0);
  const double area = std::abs((std::conj(top) * left).imag());
  if (!std::isfinite(area) || area < 1) return;
  const Frame picture = picture_of(map);
  const Size size = picture.size;
  const kernels::Warp crop{size, corner(0), top / (1.0 * size.width), left / (1.0 * size.height)};
  const Rect hull = hull_of(crop, rgb.size);
  if (hull.width == 0 || hull.height == 0) return;

  // Seen from the map, the hull is a crop of it.
  const Place start(hull.x, hull.y);
  const Place origin = crop.to_crop(start);
  const kernels::Warp back{{hull.width, hull.height},
                           origin,
                           crop.to_crop(start + Place(1, 0)) - origin,
                           crop.to_crop(start + Place(0, 1)) - origin};
  const Frame turned = kernels::warp_picture(picture, back);
  for (int y = 0; y < hull.height; ++y) {
    const std::uint8_t* from = pixels_of(turned) + y * turned.planes[0].stride;
    std::uint8_t* to = pixels_of(rgb) + (hull.y + y) * rgb.planes[0].stride + std::ptrdiff_t{3} * hull.x;
    for (int x = 0; x < hull.width; ++x, from += 3, to += 3) {
      const Place at = back.to_picture(x + 0.5, y + 0.5);
      if (at.real() >= 0 && at.real() < size.width && at.imag() >= 0 && at.imag() < size.height)
        std::copy_n(from, 3, to);
    }
  }
}

}  // namespace inferry::media
