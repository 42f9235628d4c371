#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace inferry {

/// Where the certificates of the authorities are that the system trusts. A TLS library that is linked in
/// cannot know that, for each distribution has places of its own.
struct Authorities {
  std::string file{};    ///< Of certificates in the PEM format. Either may be empty.
  std::string folder{};  ///< Of certificates named by their hashes, or several such with colons between.

  /// As for OpenSSL, SSL_CERT_FILE takes the place of the system's file, and SSL_CERT_DIR of its folder.
  static Authorities of_system(const std::filesystem::path& root = "/");

  /// Why no server can be checked by these, and the cure.
  std::optional<std::string> problem() const;
};

}  // namespace inferry
