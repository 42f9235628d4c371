// A task is a set of result fields. What handles results asks for a field, and never for a task.
#pragma once

#include <array>
#include <string_view>

namespace inferry {

/// `custom` is a plugin's task that gave neither detections nor classes.
enum class TaskKind {
  detect,
  classify,
  raw,
  custom,
  segment,
  pose,
  obb,
  embed,
  semantic,
  depth,
  image,
  text
};

/// The members of a `Result`, or of its detections, that tasks fill. `|` makes a set of them.
enum class ResultField {
  detections = 1,
  masks = 2,
  keypoints = 4,
  classes = 8,
  outputs = 16,
  custom = 32,
  angles = 64,
  embedding = 128,
  segments = 256,
  map = 512,
  text = 1024,
};

constexpr ResultField operator|(ResultField a, ResultField b) {
  return static_cast<ResultField>(static_cast<int>(a) | static_cast<int>(b));
}

struct TaskInfo {
  TaskKind kind;
  std::string_view name;  ///< As `--task` and recipes spell it.
  ResultField fields;
};

/// In the order of `TaskKind`.
inline constexpr std::array task_table{
    TaskInfo{TaskKind::detect, "detect", ResultField::detections},
    TaskInfo{TaskKind::classify, "classify", ResultField::classes},
    TaskInfo{TaskKind::raw, "raw", ResultField::outputs},
    TaskInfo{TaskKind::custom, "custom", ResultField::custom},
    TaskInfo{TaskKind::segment, "segment", ResultField::detections | ResultField::masks},
    TaskInfo{TaskKind::pose, "pose", ResultField::detections | ResultField::keypoints},
    TaskInfo{TaskKind::obb, "obb", ResultField::detections | ResultField::angles},
    TaskInfo{TaskKind::embed, "embed", ResultField::embedding},
    TaskInfo{TaskKind::semantic, "semantic", ResultField::segments},
    TaskInfo{TaskKind::depth, "depth", ResultField::map},
    TaskInfo{TaskKind::image, "image", ResultField::map},
    TaskInfo{TaskKind::text, "text", ResultField::text},
};

constexpr const TaskInfo& task_info(TaskKind task) { return task_table.at(static_cast<std::size_t>(task)); }

constexpr bool has_field(TaskKind task, ResultField field) {
  return (task_info(task).fields | field) == task_info(task).fields;
}

constexpr bool finds_objects(TaskKind task) { return has_field(task, ResultField::detections); }

}  // namespace inferry
