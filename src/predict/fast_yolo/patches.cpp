#include "predict/fast_yolo/patches.h"

#include <algorithm>

#include "core/data/tensor.h"
#include "core/error.h"

namespace inferry::predict {
namespace {

/// Masks want areas of a map, and the margins of single cells would be most of that work.
constexpr int side_for_areas = 8;

Rect enlarged(const Rect& window, int scale) {
  return {window.x * scale, window.y * scale, window.width * scale, window.height * scale};
}

Size grid_of(const Tensor& map) { return {static_cast<int>(map.shape[3]), static_cast<int>(map.shape[2])}; }

}  // namespace

int Patches::scale() const {
  int scale = 1;
  for (const graph::BranchLayer& layer : layers_) scale *= layer.scale;
  return scale;
}

int Patches::reach() const {
  int reach = 0;
  for (auto layer = layers_.rbegin(); layer != layers_.rend(); ++layer)
    reach = (reach + layer->scale - 1) / layer->scale + layer->pad;
  return reach;
}

Size Patches::grid_for(const Tensor& features) const {
  return {grid_of(features).width * scale(), grid_of(features).height * scale()};
}

std::vector<Rect> Patches::tiles_under(std::span<const Rect> areas, Size grid, int side) const {
  const int columns = (grid.width + side - 1) / side;
  const int step = side * scale();
  std::vector<bool> taken(static_cast<std::size_t>(columns) * grid.height);
  std::vector<Rect> tiles;
  for (const Rect& area : areas) {
    if (area.width <= 0 || area.height <= 0) continue;
    for (int row = area.y / step; row * step < area.y + area.height; ++row) {
      for (int column = area.x / step; column * step < area.x + area.width; ++column) {
        if (!taken[row * columns + column]) tiles.push_back({column * side, row * side, side, side});
        taken[row * columns + column] = true;
      }
    }
  }
  return tiles;
}

void Patches::cut_out(std::size_t input, const float* source, const Shape& grid,
                      std::span<const Rect> windows, int margin) {
  const std::int64_t channels = source != nullptr ? grid[1] : 1;
  const std::int64_t rows = windows[0].height + std::int64_t{2} * margin;
  const std::int64_t columns = windows[0].width + std::int64_t{2} * margin;
  // Few distinct batch sizes, since some runtimes prepare for each anew.
  const std::int64_t count = windows.size() < 4 ? std::ssize(windows) : (std::ssize(windows) + 3) / 4 * 4;
  std::vector<float>& memory = memory_[input];
  memory.assign(count * channels * rows * columns, 0);

  float* plane = memory.data();
  for (const Rect& window : windows) {
    const std::int64_t top = window.y - margin;
    const std::int64_t left = window.x - margin;
    const std::int64_t first = std::max<std::int64_t>(left, 0);
    const std::int64_t length = std::min(left + columns, grid[3]) - first;
    for (std::int64_t channel = 0; channel < channels; ++channel, plane += rows * columns) {
      for (std::int64_t row = std::max<std::int64_t>(top, 0); row < std::min(top + rows, grid[2]); ++row) {
        float* to = plane + (row - top) * columns + first - left;
        if (source == nullptr) std::fill_n(to, length, 1.0F);
        if (source != nullptr) std::copy_n(source + (channel * grid[2] + row) * grid[3] + first, length, to);
      }
    }
  }
  execution_.bind_input(input, Tensor::wrap(memory, {count, channels, rows, columns}));
}

int Patches::run(const Tensor& features, std::span<const Rect> windows) {
  std::vector<Rect> scaled(windows.begin(), windows.end());
  Shape grid = features.shape;
  int margin = reach();
  std::size_t input = 0;
  for (const graph::BranchLayer& layer : layers_) {
    if (input == 0 || layer.pad > 0) {
      cut_out(input, input == 0 ? features.values<float>().data() : nullptr, grid, scaled, margin);
      ++input;
    }
    margin = (margin - layer.pad) * layer.scale;
    grid = {grid[0], grid[1], grid[2] * layer.scale, grid[3] * layer.scale};
    for (Rect& window : scaled) window = enlarged(window, layer.scale);
  }
  execution_.execute();
  return margin;
}

void Patches::paste(std::span<const Rect> windows, int margin) {
  const Tensor& computed = execution_.outputs()[0];
  const Size grid = grid_of(map_);
  const Rect first = enlarged(windows[0], scale());
  const std::int64_t rows = first.height + std::int64_t{2} * margin;
  const std::int64_t columns = first.width + std::int64_t{2} * margin;
  if (computed.shape.size() != 4 || computed.shape[0] < std::ssize(windows) ||
      computed.shape != Shape{computed.shape[0], map_.shape[1], rows, columns})
    fail("a branch gave {} for patches of {}x{}; use --as-exported", describe(computed), columns, rows);

  const float* plane = computed.values<float>().data() + margin * columns + margin;
  float* const map = map_.values<float>().data();
  for (const Rect& window : windows) {
    const Rect area = enlarged(window, scale());
    const int length = std::min(area.width, grid.width - area.x);
    for (std::int64_t channel = 0; channel < map_.shape[1]; ++channel, plane += rows * columns) {
      for (std::int64_t row = 0; row < std::min(area.height, grid.height - area.y); ++row) {
        std::copy_n(plane + row * columns, length,
                    map + (channel * grid.height + area.y + row) * grid.width + area.x);
      }
    }
  }
}

const Tensor& Patches::compute(const Tensor& features, std::span<const Rect> areas, std::int64_t channels) {
  const Size grid = grid_of(features);
  const Size size = grid_for(features);
  if (const Shape shape{1, channels, size.height, size.width}; map_.shape != shape)
    map_ = Tensor::allocate({.shape = shape});
  const int side = scale() > 1 ? side_for_areas : 1;
  std::vector<Rect> windows = tiles_under(areas, grid, side);
  if (windows.empty()) return map_;

  // A patch's first convolution covers a cell more on each side, so beyond this the whole grid is less work.
  const bool takes_all =
      std::ssize(windows) * ((side + 2) * (side + 2) + 1) > std::int64_t{grid.width} * grid.height;
  if (takes_all) windows = {{0, 0, grid.width, grid.height}};
  const int margin = run(features, windows);
  if (takes_all && margin == 0) return execution_.outputs()[0];
  paste(windows, margin);
  return map_;
}

}  // namespace inferry::predict
