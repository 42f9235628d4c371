#include "kernels/prototypes.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "core/data/mask.h"
#include "core/data/tensor.h"

namespace inferry::kernels {
namespace {

/// Where a pixel's centre lies: between a cell and the next.
struct Place {
  int cell;
  float fraction;
};

/// The pixels of a box along one axis, and the cells that they read.
struct Axis {
  int first_pixel = 0;
  std::vector<Place> places{};  ///< Their cells count from `first_cell`.
  int first_cell = 0;
  int cells = 0;

  int after(int cell) const { return std::min(cell + 1, cells - 1); }
};

/// The picture from `from` to `to` lies on the grid from `start` to `end`, in cells.
struct Mapping {
  float from, to;
  double start, end;
  int cells;

  double place_of(int pixel) const {
    return std::clamp(std::lerp(start, end, (pixel + 0.5 - from) / (to - from)) - 0.5, 0.0, cells - 1.0);
  }

  /// The first of the cells that the pixels from `low` to `high` read, and their number.
  std::pair<int, int> cells_under(float low, float high) const {
    const auto first = static_cast<int>(std::ceil(low));
    const auto last = static_cast<int>(std::ceil(high)) - 1;
    if (last < first) return {};
    const auto cell = static_cast<int>(place_of(first));
    return {cell, std::min(static_cast<int>(place_of(last)) + 2, cells) - cell};
  }

  Axis axis_of(float low, float high) const {
    Axis axis{static_cast<int>(std::ceil(low))};
    std::tie(axis.first_cell, axis.cells) = cells_under(low, high);
    for (int pixel = axis.first_pixel; static_cast<float>(pixel) < high; ++pixel) {
      const double place = place_of(pixel);
      const int cell = static_cast<int>(place);
      axis.places.push_back({cell - axis.first_cell, static_cast<float>(place - cell)});
    }
    return axis;
  }
};

Mapping across(const ImageTransform& transform, Size grid) {
  const double scale = 1.0 * grid.width / transform.tensor.width;
  return {transform.source.x1, transform.source.x2, transform.target.x * scale,
          (transform.target.x + transform.target.width) * scale, grid.width};
}

Mapping down(const ImageTransform& transform, Size grid) {
  const double scale = 1.0 * grid.height / transform.tensor.height;
  return {transform.source.y1, transform.source.y2, transform.target.y * scale,
          (transform.target.y + transform.target.height) * scale, grid.height};
}

/// Pixels of a column, which are all inside, or else lie between one row of cells and the next.
struct Stretch {
  int top, bottom;
  int row;
  bool is_inside;
};

/// Where a mask may be between two columns of cells. All columns of pixels there share it.
void find_stretches(std::span<const float> sums, const Axis& columns, int cell, const Axis& rows,
                    std::span<const int> starts, std::vector<Stretch>& stretches) {
  const auto inside_in = [&](std::ptrdiff_t row) {
    const float* line = sums.data() + row * columns.cells;
    return (line[cell] > 0 ? 1 : 0) + (line[columns.after(cell)] > 0 ? 1 : 0);
  };
  stretches.clear();
  for (int row = 0; row < rows.cells; ++row) {
    const int corners = inside_in(row) + inside_in(rows.after(row));
    if (corners == 0 || starts[row] == starts[row + 1]) continue;
    if (corners == 4 && !stretches.empty() && stretches.back().is_inside &&
        stretches.back().bottom == starts[row]) {
      stretches.back().bottom = starts[row + 1];
    } else {
      stretches.push_back({starts[row], starts[row + 1], row, corners == 4});
    }
  }
}

/// The part of a stretch that is inside, given the sums at its two rows. Those between rise or fall steadily.
Stretch trimmed(Stretch stretch, float upper, float lower, const Axis& rows) {
  const auto is_outside = [&](int y) { return !(upper + rows.places[y].fraction * (lower - upper) > 0); };
  if (!(upper > 0) && !(lower > 0)) return {};
  while (stretch.top < stretch.bottom && is_outside(stretch.top)) ++stretch.top;
  while (stretch.top < stretch.bottom && is_outside(stretch.bottom - 1)) --stretch.bottom;
  return stretch;
}

}  // namespace

Rect cells_under(const Box& box, const ImageTransform& transform, Size grid) {
  const auto [x, width] = across(transform, grid).cells_under(box.x1, box.x2);
  const auto [y, height] = down(transform, grid).cells_under(box.y1, box.y2);
  return {x, y, width, height};
}

bool has_channels_last(const Shape& map, Size size) {
  return map[2] * size.width != map[3] * size.height && map[1] * size.width == map[2] * size.height;
}

Prototypes::Prototypes(const Tensor& maps, const ImageTransform& transform)
    : maps_(as_float32(maps)),
      transform_(transform),
      channels_last_(has_channels_last(maps.shape, transform.tensor)),
      grid_{static_cast<int>(maps.shape[channels_last_ ? 2 : 3]),
            static_cast<int>(maps.shape[channels_last_ ? 1 : 2])} {}

std::vector<float> Prototypes::sum(std::span<const float> weights, const Rect& window) const {
  const float* values = maps_.values<float>().data();
  const std::ptrdiff_t channels = std::ssize(weights);
  const std::ptrdiff_t plane = std::ptrdiff_t{grid_.width} * grid_.height;
  std::vector<float> sums(static_cast<std::size_t>(window.width) * window.height);
  for (std::ptrdiff_t row = 0; row < window.height; ++row) {
    float* out = sums.data() + row * window.width;
    const std::ptrdiff_t first = (window.y + row) * grid_.width + window.x;
    for (int x = 0; channels_last_ && x < window.width; ++x)
      out[x] = std::transform_reduce(weights.begin(), weights.end(), values + (first + x) * channels, 0.0F);
    for (std::ptrdiff_t channel = 0; !channels_last_ && channel < channels; ++channel) {
      const float weight = weights[channel];
      const float* in = values + channel * plane + first;
      for (int x = 0; x < window.width; ++x) out[x] += weight * in[x];
    }
  }
  return sums;
}

Mask Prototypes::mask(std::span<const float> weights, const Box& box) const {
  const Axis columns = across(transform_, grid_).axis_of(box.x1, box.x2);
  const Axis rows = down(transform_, grid_).axis_of(box.y1, box.y2);
  const std::vector<float> sums =
      sum(weights, {columns.first_cell, rows.first_cell, columns.cells, rows.cells});

  // The pixels from `starts[row]` to `starts[row + 1]` lie between that row of cells and the next.
  std::vector<int> starts(rows.cells + 1);
  for (const Place& place : rows.places) ++starts[place.cell + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  MaskBuilder builder(transform_.picture);
  std::vector<Stretch> stretches;
  int x = columns.first_pixel;
  int cell = -1;
  for (const Place& column : columns.places) {
    if (column.cell != cell) find_stretches(sums, columns, cell = column.cell, rows, starts, stretches);
    const auto value = [&](std::ptrdiff_t row) {
      const float* line = sums.data() + row * columns.cells;
      return line[cell] + column.fraction * (line[columns.after(cell)] - line[cell]);
    };
    for (const Stretch& stretch : stretches) {
      const Stretch inside = stretch.is_inside
                                 ? stretch
                                 : trimmed(stretch, value(stretch.row), value(rows.after(stretch.row)), rows);
      if (inside.top < inside.bottom)
        builder.add(x, rows.first_pixel + inside.top, rows.first_pixel + inside.bottom);
    }
    ++x;
  }
  return builder.finish();
}

}  // namespace inferry::kernels
