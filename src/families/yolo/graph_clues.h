// What the operators that compute the outputs say about a guess.
#pragma once

#include "families/yolo/guesses.h"

namespace inferry::families::yolo {

enum class GraphClue {
  none,
  hint,   ///< It tells YOLOs apart, but other models end so too.
  proof,  ///< It accounts for every channel, as that family's exporter does.
};

GraphClue graph_clue(const ModelFacts& facts, const Guess& guess);

/// Only the decoding of rotated boxes takes a sine and a cosine.
bool turns_boxes(const ModelFacts& facts);

/// YOLOv7 halves its maps by pooling, where YOLOv5 has convolutions.
bool has_yolov7_backbone(const ModelFacts& facts);

}  // namespace inferry::families::yolo
