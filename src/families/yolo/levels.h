// Every YOLO predicts at each cell of a few grids. Exporters slice, join and transpose those grids in many
// ways; this file undoes that, so that one decoder serves them all.
#pragma once

#include <optional>

#include "inferry/recipe.h"
#include "kernels/matrix.h"

namespace inferry::families {

/// The predictions of one grid, for one anchor.
struct Level {
  kernels::Matrix boxes{};
  kernels::Matrix objectness{};  ///< Without channels where the head has none.
  kernels::Matrix scores{};
  kernels::Matrix parts{};  ///< The weights of a mask, keypoints, or an angle.
  int stride = 0;           ///< 0 where the cells lie on no grid that we know.
  int columns = 1;
  int anchor = 0;          ///< Counted through all grids, the finest first.
  kernels::Matrix sums{};  ///< Of the scores, which Rockchip's exports add.

  /// What must pass the threshold first.
  const kernels::Matrix& gates() const { return objectness.channels > 0 ? objectness : scores; }
};

/// A sigmoid's range stands for the angles from -45 to 135 degrees.
enum class AngleCoding { none, radians, sigmoid, logit };

/// One way to read the channels.
struct YoloForm {
  Head head = Head::yolov8;  ///< Or yolov5, yolov5face or yolox, whose arithmetic all others have.
  int box_channels = 4;      ///< With more, each side is a distribution over a quarter as many distances.
  int anchors = 1;           ///< For each cell.
  int parts = 0;             ///< The channels of mask weights, keypoints or an angle.
  bool named = false;  ///< The user chose the head, so an unusual grid or order is no reason to doubt it.
  int apart = 0;       ///< So many of the last outputs hold the parts. With none, they follow the scores.
  bool boxes_last = false;  ///< Where they have as many channels as the scores.
  AngleCoding angle = AngleCoding::none;
  bool has_raw_parts = false;  ///< They are known to come straight from the convolutions.
};

struct YoloLevels {
  std::vector<Level> levels;
  bool flat;                     ///< The grids are joined in one axis, and the boxes may be decoded already.
  bool has_boxes_apart = false;  ///< In other outputs than the scores.

  std::size_t classes() const { return levels.front().scores.channels; }
  bool has_channels_first() const {
    return flat && levels[0].scores.channel_stride > levels[0].scores.cell_stride;
  }
};

/// Empty unless the outputs for a picture of `size` can be read in that form.
std::optional<YoloLevels> arrange(const YoloForm& form, std::span<const Tensor> outputs, Size size);

}  // namespace inferry::families
