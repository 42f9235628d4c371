#include "support/vendor_library.h"

#include <dlfcn.h>
#include <link.h>

#include "core/error.h"
#include "core/text.h"

namespace inferry::backends {

VendorLibrary::VendorLibrary(const char* variable, const std::vector<std::string>& names,
                             std::string_view cure) {
  const std::optional<std::string> chosen = variable != nullptr ? environment(variable) : std::nullopt;
  std::string first_failure;
  for (const std::string& name : chosen ? std::vector{*chosen} : names) {
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) break;
    if (first_failure.empty()) first_failure = dlerror();
  }
  if (handle_ == nullptr && chosen) fail("{}; correct {}", first_failure, variable);
  if (handle_ == nullptr) {
    // The loader's words matter only where the file is there, and something else is wrong.
    const bool is_absent = first_failure.starts_with(names[0] + ": cannot open");
    fail("{}; {}", is_absent ? names[0] + " was not found" : first_failure, cure);
  }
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
