// Loads a library, and those that it needs from $INFERRY_LIBRARY_PATH.
#pragma once

#include <filesystem>
#include <string_view>

namespace inferry {

/// `flags` and the result are dlopen's. Throws with the loader's reason.
void* open_library(const std::filesystem::path& file, int flags);

/// Loads a module of inferry's own, for which only the library that it needs can be at fault. Throws the
/// cause in plain words, and `cure`.
void require_loadable(const std::filesystem::path& file, std::string_view cure);

}  // namespace inferry
