#include "families/maps/resampling.h"

#include <cmath>

#include "core/data/frame.h"

namespace inferry::families::maps {
namespace {

/// The picture lies on `length` of the input's `inputs` pixels, from `offset`.
Axis axis_over(int offset, int length, int inputs, int cells, int pixels, kernels::Filter::Kind kind) {
  // DeepLab's 65 cells over 513 pixels are centred on the first and the last pixel.
  const bool joins_corners =
      cells > 2 && cells < inputs && inputs % cells != 0 && (inputs - 1) % (cells - 1) == 0;
  const auto place = [&](double at) {
    return joins_corners ? (at - 0.5) * (cells - 1) / (inputs - 1) + 0.5 : at * cells / inputs;
  };
  const double start = place(offset);
  const double end = place(offset + length);
  Axis axis{std::clamp(static_cast<int>(std::ceil(start - 0.5)), 0, cells - 1)};
  axis.last_cell = std::clamp(static_cast<int>(std::floor(end - 0.5)), axis.first_cell, cells - 1);
  axis.filter.build(start - axis.first_cell, end - axis.first_cell, axis.last_cell - axis.first_cell + 1,
                    pixels, kind);
  return axis;
}

/// One row of pixels, still with a value for each column of cells.
void blend_rows(const Map& map, const Axes& axes, int y, int channel, std::vector<float>& line) {
  std::ranges::fill(line, 0.0F);
  for (int tap = 0; tap < axes.rows.filter.taps; ++tap) {
    const float weight = axes.rows.weight(y, tap);
    const int row = axes.rows.cell(y, tap);
    for (int x = axes.columns.first_cell; weight != 0 && x <= axes.columns.last_cell; ++x)
      line[x] += weight * map.at(x, row, channel);
  }
  if (!std::ranges::all_of(line, [](float value) { return std::isfinite(value); })) fail_on_non_finite();
}

}  // namespace

Rect seen_part(const ImageTransform& transform) {
  const auto span = [](float low, float high, int length) {
    const int first = std::clamp(static_cast<int>(std::lround(low)), 0, length - 1);
    return std::pair{first, std::clamp(static_cast<int>(std::lround(high)), first + 1, length) - first};
  };
  const auto [x, width] = span(transform.source.x1, transform.source.x2, transform.picture.width);
  const auto [y, height] = span(transform.source.y1, transform.source.y2, transform.picture.height);
  return {x, y, width, height};
}

Axes::Axes(Size grid, const ImageTransform& transform, Size size, kernels::Filter::Kind kind)
    : columns(axis_over(transform.target.x, transform.target.width, transform.tensor.width, grid.width,
                        size.width, kind)),
      rows(axis_over(transform.target.y, transform.target.height, transform.tensor.height, grid.height,
                     size.height, kind)) {}

Tensor resampled(const Map& map, const ImageTransform& transform, Size size, kernels::Filter::Kind kind) {
  check_picture_size(size.width, size.height);
  const Axes axes(map.grid, transform, size, kind);
  const std::int64_t channels = map.values.channels;
  Tensor pixels = Tensor::allocate({.shape = {size.height, size.width, channels}});
  std::vector<float> line(map.grid.width);
  for (int y = 0; y < size.height; ++y) {
    for (int channel = 0; channel < channels; ++channel) {
      blend_rows(map, axes, y, channel, line);
      float* out = static_cast<float*>(pixels.data) + channels * y * size.width + channel;
      for (int tap = 0; tap < axes.columns.filter.taps; ++tap) {
        for (int x = 0; x < size.width; ++x)
          out[x * channels] += axes.columns.weight(x, tap) * line[axes.columns.cell(x, tap)];
      }
    }
  }
  return pixels;
}

PixelMap pixel_map_of(Tensor values) {
  const auto [min, max] = std::ranges::minmax(values.values<float>());
  return {std::move(values), min, max};
}

}  // namespace inferry::families::maps
