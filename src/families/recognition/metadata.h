#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "inferry/recipe.h"

namespace inferry::families {

/// What exporters say about a model, inside its file or beside it.
struct Metadata {
  Recipe recipe{};  ///< Its `size` counts only where the model's own is dynamic.
  bool from_ultralytics = false;
  std::string exported_task{};                    ///< Ultralytics' word for it, such as "segment".
  std::map<std::string, std::string> embedded{};  ///< All entries of the model's file.
};

/// Embedded entries beat Ultralytics' metadata.yaml, which beats the hub's config.json and
/// preprocessor_config.json. A side file that cannot be read is passed over with a warning.
/// Side files are looked for beside `model_file`, unless that is empty.
Metadata read_metadata(const std::string& model, const std::map<std::string, std::string>& embedded,
                       const std::filesystem::path& model_file);

}  // namespace inferry::families
