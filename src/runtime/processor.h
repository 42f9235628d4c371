#pragma once

#include <string>

namespace inferry::runtime {

/// The vector instructions. Compiled forms depend on those, and not on the processor's make or speed.
const std::string& instruction_sets();

/// What tells one make of processor from another.
const std::string& processor_make();

}  // namespace inferry::runtime
