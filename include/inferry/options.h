// The keys of recipes and run files, from which the command makes its flags and Python its keyword arguments.
// Like everything in `detail`, it may change in any release.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "inferry/export.h"
#include "inferry/run_file.h"

namespace inferry::detail {

struct Option {
  /// What a command must do to have it as a flag: open a runtime, a model or workers, or a whole run.
  enum class Level { runtime, model, workers, run, files_only };

  struct Group {
    Level level;
    std::string_view heading;
  };

  /// It sets a `Recipe`, `ModelOptions`, `CascadeOptions`, `SourceOptions`, `PipelineOptions` or
  /// `GalleryOptions`.
  enum class Scope { recipe, model, cascade, source, run, gallery };

  enum class Type {
    single,   ///< Of several values, the last counts.
    file,     ///< Likewise, and it may name a file.
    list,     ///< Items parted by ",". Repeated flags make one list.
    regions,  ///< Likewise, parted by "|".
    entries,  ///< Each NAME=VALUE adds to those before it.
    files     ///< Each adds to those before it, and may name a file.
  };

  Group group;
  std::string_view key;
  std::string_view value;  ///< What the help calls its value; empty for a switch.
  std::string help;
  Type type = Type::single;
  char letter = 0;  ///< Of its short flag.
  Scope scope{};
  std::vector<std::string_view> choices{};
};

INFERRY_API std::vector<Option> all_options();

/// By its key, however that is spelled; null if there is none.
INFERRY_API const Option* find_option(std::string_view key);

/// As `RunFile::set`, for a list whose items may hold commas.
INFERRY_API void set_list(RunFile& run, std::string_view key, std::span<const std::string> items);

}  // namespace inferry::detail
