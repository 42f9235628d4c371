#pragma once

#include "core/data/image_transform.h"
#include "inferry/pipeline.h"
#include "inferry/recipe.h"

namespace inferry::pipeline {

/// Only such a model is shown parts of a picture. What any other gives is about all of it.
inline bool may_give_boxes(const Recipe& model) {
  return finds_objects(model.task.value()) || model.task == TaskKind::custom;
}

/// Decides whether the models see one source's picture, and which parts of it. It throws only when it is
/// opened.
class Filter {
 public:
  virtual ~Filter() = default;

  /// False if the last result may be repeated. The reader asks, for each frame of a video in order.
  virtual bool passes(const Frame& /*picture*/, double /*time*/) { return true; }

  /// Changes the regions that a model is to see, at first the whole picture. Any thread may ask.
  virtual void cut(Size /*picture*/, const Recipe& /*model*/, std::vector<Rect>& /*regions*/) const {}
};

using FilterPtr = std::unique_ptr<Filter>;

struct FilterContext {
  const SourceOptions& options;
  const std::vector<const Recipe*>& models;  ///< Those that see the source.
};

/// A file filters/NAME.cpp defines `FilterFactory NAME_filter()`. They are applied by their files' names.
struct FilterFactory {
  /// Null if the source does not ask for it. Throws `UsageError` for options that are wrong.
  FilterPtr (*open)(const FilterContext&);
};

}  // namespace inferry::pipeline
