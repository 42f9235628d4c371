// Which exporter a list is from, and how that one prepares pictures.
#pragma once

#include "families/lists/match.h"
#include "families/lists/side_inputs.h"

namespace inferry::families::lists {

/// How a family's origin prepares pictures.
struct Preparation {
  Recipe recipe{};         ///< With `resize`, `color`, `mean` and `std`.
  std::string_view range;  ///< Those last two in words.
};

Preparation unit_input(Resize resize);
Preparation imagenet_input(Resize resize);

/// Makes it the match's default, and announces what of it is not stated. `what` says what the model is.
void assume_input(const Preparation& input, std::string_view what, const Recipe& stated, Match& match);

bool has_side_input(const ModelFacts& facts, SideInput kind);

/// Whether the rows are all of a detector's cells, which still need NMS.
bool is_before_nms(const ModelFacts& facts, const Findings& findings);

/// If so, makes NMS the match's default, and announces that.
void assume_nms_if_missing(const ModelFacts& facts, const Recipe& stated, const Findings& findings,
                           Match& match);

/// Whether it is a DETR with its post-processing.
bool is_detr_list(const ModelFacts& facts, const Columns& columns);

/// TensorFlow's exporters put y before x, and all others x before y.
enum class Axes { x_first, y_first, unknown };
Axes axes_of(const ModelFacts& facts, const Findings& findings);

/// DeepStream-Yolo's.
inline constexpr float usual_iou = 0.45F;

}  // namespace inferry::families::lists
