#pragma once

#include <span>
#include <vector>

#include "core/data/frame.h"

namespace inferry::pipeline {

/// One plane of a video as cells of 8 by 8 bytes, of which two rows are read.
class PlaneCells {
 public:
  /// Corners in fractions of the stored picture.
  using Outline = std::vector<std::array<double, 2>>;

  /// Cells that touch a mask never change.
  PlaneCells(const PlaneFormat& format, Size picture, std::span<const Outline> masks);

  bool empty() const { return now_.empty(); }
  void read(const Plane& plane);

  /// Whether what was read differs from what was kept, by more than noise and flicker.
  bool has_changed() const;
  void keep() { kept_.swap(now_); }

 private:
  void add_mask(const Outline& mask, int row_bytes, int height);
  float threshold() const;

  std::size_t columns_;
  std::size_t rows_;
  std::vector<std::int16_t> now_;  // The sums of 16 bytes, like the next; 0 under a mask.
  std::vector<std::int16_t> kept_;
  std::vector<std::array<std::size_t, 2>> masked_;  // The first cell and the length of each stretch.
};

}  // namespace inferry::pipeline
