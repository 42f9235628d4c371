#pragma once

#include <list>

#include "commands.h"
#include "inferry/run_file.h"

namespace inferry::cli {

/// The flags that are also keys of a run file. The library reads their values, so both take one path.
class KeyFlags {
 public:
  void declare_for_runtime(Command& command);

  /// Those for the runtime, and the recipe's.
  void declare_for_model(Command& command);
  void declare_for_workers(Command& command);

  /// Those for the workers, and the sources'.
  void declare_for_run(Command& command);

  void apply(RunFile& run) const;
  ModelOptions model_options() const;

 private:
  struct Flag {
    std::string key;
    std::vector<std::string> values{};
  };

  /// A flag without a `value` name is a switch.
  void declare(Command& command, const char* group, const std::string& names, const char* value,
               const char* help);

  void declare_for_cameras(Command& command);

  std::list<Flag> flags_;
};

}  // namespace inferry::cli
