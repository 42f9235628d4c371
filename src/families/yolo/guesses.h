#pragma once

#include "families/yolo/levels.h"
#include "families/yolo/outputs.h"

namespace inferry::families::yolo {

/// A reading that the outputs' shapes allow.
struct Guess {
  YoloOutputs used;
  YoloForm form;
  YoloLevels arranged;

  std::size_t classes() const { return arranged.classes(); }
  int grids() const { return static_cast<int>(arranged.levels.size()) / form.anchors; }
  bool has_anchors() const { return form.head == Head::yolov5 || form.head == Head::yolov5face; }

  /// With the channels first, which only YOLOv8's exporter writes.
  bool is_usual_v8() const { return form.head == Head::yolov8 && arranged.has_channels_first(); }

  /// Each row is a box and two more numbers, as in lists of scores and classes.
  bool has_two_columns() const;
};

/// All that fit, and that give the stated head and task.
std::vector<Guess> guesses_for(const ModelFacts& facts, const Recipe& stated);

}  // namespace inferry::families::yolo
