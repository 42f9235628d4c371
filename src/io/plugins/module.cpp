#include "io/plugins/module.h"

#include <dlfcn.h>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "io/plugins/shared_library.h"

namespace inferry {
namespace {

const inferry_plugin* load_entry(const fs::path& file, Module::Scope scope) {
  void* library = open_library(file, RTLD_NOW | (scope == Module::Scope::global ? RTLD_GLOBAL : RTLD_LOCAL));
  const auto entry =
      reinterpret_cast<decltype(&inferry_plugin_entry)>(dlsym(library, "inferry_plugin_entry"));
  if (entry == nullptr) fail("not an inferry plugin, for it does not export inferry_plugin_entry");

  const inferry_plugin* plugin = entry();
  if (plugin == nullptr) fail("its inferry_plugin_entry returned null");
  if (plugin->abi_version != INFERRY_ABI_VERSION) {
    fail("it was built for plugin ABI {}, and this inferry has {}; rebuild it against this installation",
         plugin->abi_version, INFERRY_ABI_VERSION);
  }
  read_table(plugin);  // For its check of the size.
  if (plugin->name == nullptr || *plugin->name == '\0' || plugin->version == nullptr)
    fail("the plugin needs a name and a version");
  for (std::size_t i = 0; i < plugin->interface_count; ++i) {
    if (plugin->interfaces == nullptr || plugin->interfaces[i].id == nullptr ||
        plugin->interfaces[i].table == nullptr) {
      fail("interface {} needs an id and a table", i);
    }
  }
  return plugin;
}

// Resolved at load: the path may be relative to a working directory that the program later leaves.
const fs::path library_folder = []() noexcept {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&load_entry), &info);
  std::error_code ignored;
  return fs::canonical(info.dli_fname, ignored).parent_path();
}();

}  // namespace

Module::Module(const fs::path& file, Scope scope)
    : entry_(about(file.string(), [&] { return load_entry(file, scope); })) {
  log::debug("loaded {} {} from {}", name(), version(), file.string());
}

fs::path module_folder() { return library_folder / "inferry"; }

std::vector<fs::path> module_path(const char* variable, std::string_view subfolder) {
  const auto listed = split(environment(variable).value_or(""), ":");
  std::vector<fs::path> folders(listed.begin(), listed.end());
  folders.push_back(module_folder() / subfolder);
  return folders;
}

}  // namespace inferry
