#pragma once

#include "inferry/recipe.h"
#include "runtime/artifact.h"

namespace inferry::tasks {

/// What exporters say about a model, inside its file or beside it.
struct Metadata {
  Recipe recipe{};  ///< Its `size` counts only where the model's own is dynamic.
  bool from_ultralytics = false;
  std::string exported_task{};  ///< Ultralytics' word for it, such as "segment".
};

/// Embedded entries beat Ultralytics' metadata.yaml, which beats the hub's config.json and
/// preprocessor_config.json. A side file that cannot be read is passed over with a warning.
Metadata read_metadata(const runtime::Artifact& artifact);

}  // namespace inferry::tasks
