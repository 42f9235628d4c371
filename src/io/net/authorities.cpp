#include "io/net/authorities.h"

#include <fmt/format.h>

#include <fstream>

#include "core/text.h"
#include "io/files.h"

namespace inferry {
namespace {

constexpr const char* authority_files[] = {
    "etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch, Yocto, Buildroot
    "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, Red Hat
    "etc/pki/tls/certs/ca-bundle.crt",                   // Their older name for it
    "etc/ssl/ca-bundle.pem",                             // SUSE
    "etc/ssl/cert.pem",                                  // OpenSSL's own
};
constexpr const char* authority_folders[] = {"etc/ssl/certs", "etc/pki/tls/certs",
                                             "etc/pki/ca-trust/extracted/pem/directory-hash"};

bool can_be_read_and_is_not_empty(const fs::path& file) {
  return is_file(file) && std::ifstream(file).peek() != std::ifstream::traits_type::eof();
}

/// Fedora has long had Debian's folder too, with nothing in it that OpenSSL would look up.
bool has_hashed_names(const fs::path& folder) {
  std::error_code ignored;
  for (fs::directory_iterator entry(folder, ignored), end; entry != end; entry.increment(ignored)) {
    if (entry->path().extension() == ".0") return true;
  }
  return false;
}

std::string first_place(const char* variable, const fs::path& root, std::span<const char* const> places,
                        bool (*serves)(const fs::path&)) {
  if (const auto chosen = environment(variable)) return *chosen;
  for (const char* place : places) {
    if (serves(root / place)) return root / place;
  }
  return {};
}

}  // namespace

Authorities Authorities::of_system(const fs::path& root) {
  return {first_place("SSL_CERT_FILE", root, authority_files, can_be_read_and_is_not_empty),
          first_place("SSL_CERT_DIR", root, authority_folders, has_hashed_names)};
}

std::optional<std::string> Authorities::problem() const {
  if (file.empty() && folder.empty()) {
    return "this system has no authorities' certificates; install the package ca-certificates, or name a "
           "file of them in SSL_CERT_FILE";
  }
  if (file.empty() || can_be_read_and_is_not_empty(file)) return std::nullopt;
  return fmt::format("{} is empty or cannot be read; correct SSL_CERT_FILE", file);
}

}  // namespace inferry
