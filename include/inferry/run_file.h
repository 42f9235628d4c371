#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "inferry/export.h"
#include "inferry/pipeline.h"

namespace inferry {

/// A whole run as data, as a run file or a command line describes it; see docs/reference/run-files.md.
struct INFERRY_API RunFile {
  struct INFERRY_API ModelEntry {
    /// One network, in one or more formats. A file without models gives one entry without paths.
    std::vector<std::filesystem::path> paths{};
    std::string name{};
    ModelOptions options{};
    std::vector<ModelEntry> then{};  ///< The models that look at the crops of what this one finds.
    CascadeOptions cascade{};        ///< For one of those.
    GalleryOptions gallery{};

    Model open() const;
  };
  struct SourceEntry {
    std::string source{};  ///< Empty for the plugins' own, which is what a file without sources gives.
    SourceOptions options{};
  };

  PipelineOptions options{};
  std::vector<ModelEntry> models{};
  std::vector<SourceEntry> sources{};
  std::vector<std::string> sinks{};
  SourceOptions source_defaults{};  ///< For sources that the application adds to `sources`.

  /// With `options.reload`, this file is read again when it changes, and then gets these edits.
  std::filesystem::path file{};
  std::vector<std::function<void(RunFile&)>> edits{};

  static RunFile read(const std::filesystem::path& file);

  /// Sets a key, from text as it is typed on the command line, for the run or for all its models or sources.
  void set(std::string_view key, std::string_view value);

  /// Makes a change that, like a key given to `set`, is made again after each reload.
  void edit(const std::function<void(RunFile&)>& change);

  /// Opens the models and adds every part.
  Pipeline make_pipeline() const;
};

}  // namespace inferry
