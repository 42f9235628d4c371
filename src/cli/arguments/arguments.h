#pragma once

#include <optional>

#include "inferry/log.h"
#include "inferry/options.h"

namespace inferry::cli {

using Level = detail::Option::Level;

/// A flag, or a positional argument if one of its names has no dash.
struct Parameter {
  std::string names;  ///< Such as "-m,--model".
  std::string value;  ///< What the help calls its value; empty for a switch, which gives "true".
  std::string help;
  std::vector<std::string> choices{};      ///< For completion.
  std::optional<detail::Option> option{};  ///< If it is one of the library's, which then reads its values.
  std::vector<std::string> given{};        ///< It may be repeated.

  std::string last_name() const { return names.substr(names.rfind(',') + 1); }
  bool is_named(std::string_view name) const {
    return name == last_name() || name == names.substr(0, names.find(','));
  }
};

/// It is repeated for one network in several formats.
inline const Parameter model_flag{"-m,--model", "PATH",
                                  "A file or hf://OWNER/REPO/FILE; repeat for other formats"};

/// The flags that the library's table of options gives, up to that level.
std::vector<Parameter> library_flags(Level last);

/// A command's parameters, with what the user gave for them.
struct Arguments {
  const std::vector<Parameter>& parameters;

  const std::vector<std::string>& operator[](std::string_view name) const;
  bool has(std::string_view name) const { return !(*this)[name].empty(); }

  LogLevel log_level() const;
  std::vector<std::filesystem::path> model_files() const;
  void apply(RunFile& run) const;

  /// What --config describes, with the model of -m in place of its own. No other flag is applied yet.
  RunFile configured_run() const;

  /// A run of the one model, which takes the run's threads.
  RunFile run_of(std::vector<std::filesystem::path> model,
                 const std::vector<std::string>& sources = {}) const;
  ModelOptions model_options() const { return run_of({}).models[0].options; }
  Model open_model() const { return run_of(model_files()).models[0].open(); }
};

}  // namespace inferry::cli
