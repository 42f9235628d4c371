#include "sinks/datasets/labelling.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.h"
#include "sinks/datasets/outline.h"

namespace inferry::pipeline {
namespace {

bool may_have_objects(TaskKind task) {
  return finds_objects(task) || has_field(task, ResultField::segments) ||
         has_field(task, ResultField::custom);
}

}  // namespace

bool gives_objects(const ModelSlot& slot) { return may_have_objects(slot.recipe->task.value()); }

void check_for_objects(const Location& sink, const Models& models) {
  if (std::ranges::any_of(models, gives_objects)) return;
  fail_usage("{}: it takes objects, and the task {} finds none; use a detector, or write a .jsonl file",
             sink.text, task_info(models[0].recipe->task.value()).name);
}

std::vector<Detection> objects_in(const Result& result) {
  std::vector<Detection> objects = result.detections;
  for (const Segment& segment : result.segments)
    objects.push_back({.label = segment.label,
                       .class_id = segment.class_id,
                       .score = 1,
                       .box = bounds_of(segment.mask),
                       .mask = segment.mask});
  std::erase_if(objects, [](const Detection& each) {
    return !std::isfinite(each.box.x1 + each.box.y1 + each.box.x2 + each.box.y2);
  });
  return objects;
}

fs::path photo_of(const Result& result, const Origin& origin) {
  const StreamPlan& plan = origin.stream.plan;
  if (!origin.still) return {};
  if (!plan.stills.empty() || origin.is_listed) return result.source;
  return plan.file != "-" && is_file(plan.file) ? plan.file : fs::path();
}

ClassTable::ClassTable(const Models& models)
    : has_one_model_(std::ranges::count_if(models, gives_objects) == 1) {
  for (const ModelSlot& slot : models) {
    if (!gives_objects(slot)) continue;
    if (has_one_model_) names_ = slot.recipe->labels;
    for (std::size_t i = 0; i < slot.recipe->labels.size(); ++i) {
      if (!has_one_model_) {
        number_by_name(slot.recipe->labels[i]);
      } else if (names_[i].empty()) {
        names_[i] = std::to_string(i);
      }
    }
  }
}

int ClassTable::number_by_name(const std::string& name) {
  const auto [entry, is_new] = numbers_.try_emplace(name, static_cast<int>(names_.size()));
  if (is_new) names_.push_back(name);
  return entry->second;
}

int ClassTable::number_of(const Detection& object) {
  constexpr int most_classes = 100'000;
  const int number = object.class_id;
  if (has_one_model_ && number >= 0 && number < most_classes) {
    while (std::ssize(names_) <= number) names_.push_back(std::to_string(names_.size()));
    // A plugin's task names its classes only as it finds them.
    if (names_[number] == std::to_string(number) && !object.label.empty()) names_[number] = object.label;
    if (names_[number] == object.label || object.label.empty()) return number;
  }
  return number_by_name(object.label);
}

bool DatasetSink::takes_result(const Result& result, const StreamInfo& /*stream*/) const {
  return !result.still && result.size.width > 0 && may_have_objects(result.task);
}

void DatasetSink::write(const Result& result, const Origin& origin) {
  if (!takes_result(result, origin.stream)) return;
  const std::tuple now(origin.stream.place, result.source, result.frame);
  if (std::exchange(last_, now) != now || models_.contains(result.model)) models_.clear();
  label(result, origin, models_.empty());
  models_.insert(result.model);
}

}  // namespace inferry::pipeline
