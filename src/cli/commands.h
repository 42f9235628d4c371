#pragma once

#include <CLI/CLI.hpp>
#include <functional>

namespace inferry::cli {

/// Runs a command whose arguments have been parsed, and returns the exit status.
using Action = std::function<int()>;

/// Each declares its arguments on its own subcommand.
Action declare_run(CLI::App& command);
Action declare_inspect(CLI::App& command);
Action declare_devices(CLI::App& command);
Action declare_new_plugin(CLI::App& command);

}  // namespace inferry::cli
