// The one loader behind backends and plugins.
#pragma once

#include <vector>

#include "io/files.h"
#include "io/plugins/abi.h"

namespace inferry {

/// A loaded library. It stays mapped until the process ends, since its threads may outlive its users.
class Module {
 public:
  /// `global` lets the libraries that are loaded later use this one's symbols.
  enum class Scope { local, global };

  /// Loads the library and checks its entry. Errors name the file.
  explicit Module(const fs::path& file, Scope scope = Scope::local);
  explicit Module(const inferry_plugin* entry) : entry_(entry) {}

  /// The module's own, which it may know by its address. Later members are read through `read_table`.
  const inferry_plugin* entry() const { return entry_; }
  std::string_view name() const { return entry_->name; }
  std::string_view version() const { return entry_->version; }

  /// Every table of one kind that the module provides.
  template <class Table>
  std::vector<const Table*> tables(std::string_view id) const {
    std::vector<const Table*> found;
    for (std::size_t i = 0; i < entry_->interface_count; ++i) {
      if (entry_->interfaces[i].id != id) continue;
      found.push_back(static_cast<const Table*>(entry_->interfaces[i].table));
      if constexpr (requires { &Table::struct_size; }) found.back() = read_table(found.back());
    }
    return found;
  }

 private:
  const inferry_plugin* entry_;
};

/// lib/inferry of this installation.
fs::path module_folder();

/// The folders in the colon-separated `variable`, then lib/inferry/`subfolder` of this installation.
std::vector<fs::path> module_path(const char* variable, std::string_view subfolder);

}  // namespace inferry
