#pragma once

#include <filesystem>
#include <string>

namespace inferry {

/// Whose TLS certificates are believed. By default, those of the system's `Authorities`.
struct Trust {
  std::string ca_file{};  ///< Its certificates take their place, as authorities.

  /// The keys of those certificates, as libcurl takes them. A server that holds one may have any name, for
  /// a camera's own certificate rarely has its address.
  std::string pins{};

  /// The default for an empty path. Throws `UsageError` unless the file holds certificates.
  static Trust of(const std::filesystem::path& ca_file);
};

}  // namespace inferry
