#pragma once

#include <functional>
#include <map>
#include <string>

namespace inferry {

struct HttpRequest {
  std::string url{};
  std::string token{};  ///< Sent as a bearer token, to the URL's own host only.
  long timeout = 30;    ///< Seconds without progress.

  /// Takes the body of a successful answer piece by piece. Without it, the request is a HEAD.
  std::function<void(std::string_view bytes)> receive{};
};

struct HttpResponse {
  long status = 0;

  /// By lower-case name, from every answer on the way: a later one overwrites an earlier one.
  std::map<std::string, std::string> headers{};
};

/// Follows redirects to any server, and takes the environment's proxy. Throws if the server is not reached or
/// the transfer breaks off.
HttpResponse http_request(const HttpRequest& request);

}  // namespace inferry
