#pragma once

#include <string>

#include "server/descriptor.h"

namespace inferry::server {

/// Where the server listens, and whom it lets in.
struct ListenAddress {
  /// `serve` is "PORT" or "ADDRESS:PORT". Throws `UsageError` unless that is loopback, or there is a token.
  ListenAddress(const std::string& serve, std::string given_token);

  /// Listens there. A `port` of 0 becomes the one that the system chose.
  Descriptor open();

  std::string host;
  int port = 0;
  std::string token;
};

/// Whether a Host header says localhost, or an address of loopback.
bool names_loopback(std::string_view host_and_port);

}  // namespace inferry::server
