#pragma once

#include "predict/fast_yolo/specialisation.h"
#include "runtime/execution.h"

namespace inferry::predict {

/// One thread's means to run one branch for parts of its map.
class Patches {
 public:
  Patches(const MapBranch& branch, std::shared_ptr<runtime::Executable> executable)
      : layers_(branch.layers), execution_(std::move(executable)) {}

  /// The map's columns and rows.
  Size grid_for(const Tensor& features) const;

  /// The map for one picture's features. Only `areas` of it have values, and those only until the next call.
  const Tensor& compute(const Tensor& features, std::span<const Rect> areas, std::int64_t channels);

 private:
  /// Of the map's cells in one of the features', along a side.
  int scale() const;

  /// How many cells around its own a cell of the features needs.
  int reach() const;

  /// The squares of `side` cells of the features that the areas touch.
  std::vector<Rect> tiles_under(std::span<const Rect> areas, Size grid, int side) const;

  /// Gives how many cells the output has around each window.
  int run(const Tensor& features, std::span<const Rect> windows);

  /// Gives an input each window of `source`, grown by `margin`, with zeros outside the grid. Without a source
  /// it gives ones inside.
  void cut_out(std::size_t input, const float* source, const Shape& grid, std::span<const Rect> windows,
               int margin);
  void paste(std::span<const Rect> windows, int margin);

  std::vector<graph::BranchLayer> layers_;
  runtime::Execution execution_;
  std::map<std::size_t, std::vector<float>> memory_;
  Tensor map_;
};

}  // namespace inferry::predict
