#pragma once

#include <string>
#include <vector>

#include "runtime/backend.h"

namespace inferry::runtime {

/// Every runtime that inferry knows or finds a module for, in the order that "auto" tries them.
std::vector<std::string> runtime_names();

/// Whether "auto" tries the runtime for a model in that format.
bool is_automatic_for(const std::string& runtime, Format format);

/// Loads the runtime's module on first use. Throws, each time, with the reason why it cannot be used.
Backend& backend_for(const std::string& runtime);

/// Those of the form "runtime.key", as "key".
Settings settings_of(const std::string& runtime, const Settings& all);

/// What is left for the plugins.
Settings without_runtime_settings(Settings all);

}  // namespace inferry::runtime
