#include "server/http/listen_address.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include "core/error.h"
#include "core/text.h"

namespace inferry::server {
namespace {

struct SocketAddress {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6{};
  };

  /// Names are not looked up, since they may change their meaning.
  static std::optional<SocketAddress> of(const std::string& host, int port = 0) {
    SocketAddress parsed;
    if (inet_pton(AF_INET6, host.c_str(), &parsed.v6.sin6_addr) == 1) {
      parsed.v6.sin6_family = AF_INET6;
      parsed.v6.sin6_port = htons(port);
      return parsed;
    }
    parsed.v4 = {};
    parsed.v4.sin_family = AF_INET;
    parsed.v4.sin_port = htons(port);
    const std::string numeric = lower(host) == "localhost" ? "127.0.0.1" : host;
    return inet_pton(AF_INET, numeric.c_str(), &parsed.v4.sin_addr) == 1 ? std::optional(parsed)
                                                                         : std::nullopt;
  }

  bool is_v4() const { return any.sa_family == AF_INET; }
  socklen_t size() const { return is_v4() ? sizeof(v4) : sizeof(v6); }
  int port() const { return ntohs(is_v4() ? v4.sin_port : v6.sin6_port); }
  bool is_loopback() const {
    return is_v4() ? ntohl(v4.sin_addr.s_addr) >> 24U == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr);
  }
};

/// Of "host", "host:port", "[address]" or "[address]:port".
std::string host_in(std::string_view text) {
  return std::string(text.starts_with('[') ? text.substr(1, text.find(']') - 1)
                                           : text.substr(0, text.find(':')));
}

}  // namespace

bool names_loopback(std::string_view host_and_port) {
  const std::optional<SocketAddress> called = SocketAddress::of(host_in(host_and_port));
  return called && called->is_loopback();
}

ListenAddress::ListenAddress(const std::string& serve, std::string given_token)
    : token(given_token.empty() ? environment("INFERRY_TOKEN").value_or("") : std::move(given_token)) {
  const std::size_t colon = serve.rfind(':');
  host = colon == std::string::npos ? "127.0.0.1" : host_in(serve);
  port = parse_number<int>(serve.substr(colon + 1)).value_or(-1);
  const std::optional<SocketAddress> parsed = SocketAddress::of(host);
  if (!parsed || port < 0 || port > 65535)
    fail_usage("serve: expected a port, or an address and a port such as 0.0.0.0:8080, not {}", quote(serve));
  if (!parsed->is_loopback() && token.empty()) {
    fail_usage(
        "serve: others could use the models and watch the cameras at {}; set INFERRY_TOKEN to a long secret, "
        "or give only a port",
        serve);
  }
}

Descriptor ListenAddress::open() {
  SocketAddress address = SocketAddress::of(host, port).value();
  Descriptor listener(socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int yes = 1;
  socklen_t size = address.size();
  if (!listener || setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) != 0 ||
      bind(listener.get(), &address.any, size) != 0 || listen(listener.get(), SOMAXCONN) != 0 ||
      getsockname(listener.get(), &address.any, &size) != 0) {
    const std::string cause = std::generic_category().message(errno);
    fail("cannot serve on port {} of {}: {}; choose another with --serve", port, host, cause);
  }
  port = address.port();
  return listener;
}

}  // namespace inferry::server
