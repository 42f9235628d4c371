#include "kernels/warp.h"

#include <algorithm>
#include <cmath>

#include "core/data/frame.h"
#include "core/data/mask.h"
#include "kernels/preprocess.h"

namespace inferry::kernels {
namespace {

/// The pixels of a picture that bilinear samples within that part of the crop read; at least one.
Rect warp_footprint(const Warp& warp, const Rect& part, Size picture) {
  const int right = part.x + part.width;
  const int bottom = part.y + part.height;
  const std::array corners{warp.to_picture(part.x, part.y), warp.to_picture(right, part.y),
                           warp.to_picture(right, bottom), warp.to_picture(part.x, bottom)};
  const auto span = [&](auto coordinate, int length) {
    const auto [low, high] = std::ranges::minmax(corners, {}, coordinate);
    const double start = std::clamp(std::floor(coordinate(low)) - 1, 0.0, length - 1.0);
    const double end = std::clamp(std::ceil(coordinate(high)) + 1, start + 1, 1.0 * length);
    return std::pair{static_cast<int>(start), static_cast<int>(end - start)};
  };
  const auto [x, width] = span([](Warp::Point corner) { return corner.real(); }, picture.width);
  const auto [y, height] = span([](Warp::Point corner) { return corner.imag(); }, picture.height);
  return {x, y, width, height};
}

/// The two pixels that a sample reads along one axis.
struct WarpTaps {
  WarpTaps(double place, int length, Warp::Border border) {
    const double beyond_edge = std::clamp(place + 0.5, 0.0, length + 1.0);
    const int next = static_cast<int>(beyond_edge);
    first = std::clamp(next - 1, 0, length - 1);
    second = std::min(next, length - 1);
    second_weight = static_cast<float>(beyond_edge - next);
    first_weight = 1 - second_weight;
    if (border == Warp::Border::replicate) return;
    if (first != next - 1) first_weight = 0;
    if (second != next) second_weight = 0;
  }

  std::ptrdiff_t first;
  std::ptrdiff_t second;
  float first_weight;
  float second_weight;
};

/// `warp` is in the pixels of `rgb`.
void warp_tile(const Frame& rgb, const Warp& warp, const Rect& tile, const Frame& crop) {
  const Plane& from = rgb.planes[0];
  for (int y = tile.y; y < tile.y + tile.height; ++y) {
    std::uint8_t* pixel = pixels_of(crop) + y * crop.planes[0].stride + std::ptrdiff_t{3} * tile.x;
    Warp::Point place = warp.to_picture(tile.x + 0.5, y + 0.5);
    for (int x = 0; x < tile.width; ++x, place += warp.across) {
      const WarpTaps column(place.real(), rgb.size.width, warp.border);
      const WarpTaps row(place.imag(), rgb.size.height, warp.border);
      const auto blend = [&](const std::uint8_t* line) {
        return column.first_weight * line[3 * column.first] + column.second_weight * line[3 * column.second];
      };
      for (int channel = 0; channel < 3; ++channel) {
        const float rounded = 0.5F + row.first_weight * blend(from.data + row.first * from.stride + channel) +
                              row.second_weight * blend(from.data + row.second * from.stride + channel);
        *pixel++ = static_cast<std::uint8_t>(rounded);
      }
    }
  }
}

/// Narrows the steps from `first` to `last` to those at which `start + step * slope` is from 0 to `length`.
void keep_steps_within(double start, double slope, int length, double& first, double& last) {
  if (std::abs(slope) < 1e-9) return;
  first = std::max(first, std::floor(std::min(-start / slope, (length - start) / slope)));
  last = std::min(last, std::ceil(std::max(-start / slope, (length - start) / slope)));
}

}  // namespace

Warp::Point Warp::to_crop(Point place) const {
  const auto cross = [](Point a, Point b) { return a.real() * b.imag() - a.imag() * b.real(); };
  return Point(cross(place - origin, down), cross(across, place - origin)) / cross(across, down);
}

Frame warp_picture(const Frame& frame, const Warp& warp) {
  // Steps of over two pixels would skip some. So they are taken in a smaller picture, which is averaged.
  const Size whole = frame.upright_size();
  const double step = std::min(std::abs(warp.across), std::abs(warp.down));
  const double shrink = step > 2 ? step / 1.5 : 1;
  const Size reduced{static_cast<int>(std::ceil(whole.width / shrink)),
                     static_cast<int>(std::ceil(whole.height / shrink))};
  const double x_scale = 1.0 * whole.width / reduced.width;
  const double y_scale = 1.0 * whole.height / reduced.height;
  Warp within = warp;
  for (Warp::Point* point : {&within.origin, &within.across, &within.down})
    *point = {point->real() / x_scale, point->imag() / y_scale};

  Frame crop = allocate_frame(PixelFormat::rgb, warp.size);
  crop.time = frame.time;
  // The box around a long, slanted line is far larger than the boxes around its pieces.
  const int side = std::clamp(2 * std::min(warp.size.width, warp.size.height), 128, 512);
  for (int y = 0; y < warp.size.height; y += side) {
    for (int x = 0; x < warp.size.width; x += side) {
      const Rect tile{x, y, std::min(side, warp.size.width - x), std::min(side, warp.size.height - y)};
      const Rect read = warp_footprint(within, tile, reduced);
      ImageTransform transform = ImageTransform::stretch(whole, {read.width, read.height});
      transform.source = {static_cast<float>(read.x * x_scale), static_cast<float>(read.y * y_scale),
                          static_cast<float>((read.x + read.width) * x_scale),
                          static_cast<float>((read.y + read.height) * y_scale)};
      transform.antialias = shrink > 1;
      Warp local = within;
      local.origin -= Warp::Point(read.x, read.y);
      warp_tile(to_upright_rgb(frame, transform), local, tile, crop);
    }
  }
  return crop;
}

Mask unwarp_mask(const Mask& mask, const Warp& warp, Size picture) {
  const std::vector<std::uint8_t> pixels = mask.pixels();
  const Size size = mask.size;
  const auto is_inside = [&](Warp::Point at) {
    return at.real() >= 0 && at.real() < size.width && at.imag() >= 0 && at.imag() < size.height &&
           pixels[static_cast<std::size_t>(at.imag()) * size.width + static_cast<std::size_t>(at.real())] !=
               0;
  };
  const Rect covered = warp_footprint(warp, {0, 0, size.width, size.height}, picture);
  const Warp::Point slope = warp.to_crop(warp.origin + Warp::Point(0, 1));
  MaskBuilder builder(picture);
  for (int x = covered.x; x < covered.x + covered.width; ++x) {
    const Warp::Point top = warp.to_crop({x + 0.5, 0.5});
    double first = covered.y;
    double last = covered.y + covered.height - 1;
    keep_steps_within(top.real(), slope.real(), size.width, first, last);
    keep_steps_within(top.imag(), slope.imag(), size.height, first, last);
    if (first > last) continue;
    for (int y = static_cast<int>(first); y <= last; ++y) {
      if (is_inside(top + 1.0 * y * slope)) builder.add(x, y, y + 1);
    }
  }
  return builder.finish();
}

}  // namespace inferry::kernels
