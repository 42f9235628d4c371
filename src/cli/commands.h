#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/arguments/arguments.h"

namespace inferry::cli {

inline constexpr int wrong_usage = 2;  ///< An exit status.

/// A command as plain data, so that only one file compiles the parser.
struct Command {
  std::string name;
  std::string job;
  std::string examples;
  std::vector<Parameter> parameters;
  std::optional<Level> library_flags;  ///< It also takes the library's options, up to this level.
  int (*execute)(const Arguments&);    ///< Returns the exit status.

  /// The flags that most people need, which the help lists first.
  std::vector<std::string> common{};
};

/// Parses the arguments, and executes the command that they name. Returns the exit status.
int dispatch(const std::vector<std::string>& arguments);

extern const Command run_command;
extern const Command serve_command;
extern const Command inspect_command;
extern const Command devices_command;
extern const Command build_command;
extern const Command bench_command;
extern const Command eval_command;
extern const Command verify_command;
extern const Command check_op_command;
extern const Command new_plugin_command;
extern const Command convert_command;

/// Prints what may stand for the last of `words`, the arguments typed so far, one a line; "WORD<tab>HELP".
/// Nothing is printed where the shell should offer files.
void print_completions(std::span<const Command> commands, std::span<const std::string> words);

/// Prints every command and option as JSON.
void print_description(std::span<const Command> commands);

}  // namespace inferry::cli
