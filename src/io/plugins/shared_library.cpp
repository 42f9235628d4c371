#include "io/plugins/shared_library.h"

#include <dlfcn.h>

#include "core/error.h"
#include "core/text.h"
#include "io/files.h"
#include "io/plugins/load_failure.h"

namespace inferry {
namespace {

/// The file in $INFERRY_LIBRARY_PATH that the loader's message says is missing; empty if there is none.
fs::path missing_library(const std::string& message) {
  const fs::path name = message.substr(0, message.find(':'));
  for (const std::string& folder : split(environment("INFERRY_LIBRARY_PATH").value_or(""), ":")) {
    if (!name.has_parent_path() && is_file(folder / name)) return folder / name;
  }
  return {};
}

/// A running process cannot extend the loader's search path, but a library that is loaded already satisfies
/// whoever needs it. That is how a module finds a runtime in a Python wheel.
void* try_library(const fs::path& file, int flags, std::string& failure) {
  for (fs::path tried;;) {
    if (void* library = dlopen(fs::absolute(file).c_str(), flags)) return library;
    failure = dlerror();
    const fs::path missing = missing_library(failure);
    if (missing.empty() || missing == std::exchange(tried, missing)) return nullptr;
    if (dlopen(missing.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) {
      failure = dlerror();
      return nullptr;
    }
  }
}

}  // namespace

void* open_library(const fs::path& file, int flags) {
  std::string failure;
  void* library = try_library(file, flags, failure);
  if (library == nullptr) fail("cannot load it: {}", explain_old_system(failure).value_or(failure));
  return library;
}

void require_loadable(const fs::path& file, std::string_view cure) {
  std::string failure;
  if (try_library(file, RTLD_NOW | RTLD_LOCAL, failure) == nullptr)
    fail("{}", explain_load_failure(failure, cure));
}

}  // namespace inferry
