#include "support/vendor_library.h"

#include <dlfcn.h>
#include <link.h>

#include "core/error.h"
#include "core/text.h"
#include "io/plugins/load_failure.h"

namespace inferry::backends {

VendorLibrary::VendorLibrary(const char* variable, const std::vector<std::string>& names,
                             std::string_view cure) {
  const std::optional<std::string> chosen = variable != nullptr ? environment(variable) : std::nullopt;
  std::string failure;
  for (const std::string& name : chosen ? std::vector{*chosen} : names) {
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) break;
    // A file that is there and does not load tells more than one that is absent.
    const std::string message = dlerror();
    if (failure.empty() || (absent_library(failure) == names[0] && absent_library(message) != name))
      failure = message;
  }
  if (handle_ == nullptr)
    fail("{}",
         explain_load_failure(failure, chosen ? fmt::format("correct {}", variable) : std::string(cure)));
  link_map* loaded = nullptr;
  path_ = dlinfo(handle_, RTLD_DI_LINKMAP, &loaded) == 0 ? loaded->l_name : names[0];
}

void* VendorLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* VendorLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr)
    fail("{} lacks {}, so it is too old or another library; install a current one", path_.string(), symbol);
  return address;
}

}  // namespace inferry::backends
