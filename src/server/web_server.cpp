#include "server/web_server.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "io/net/url.h"

namespace inferry::pipeline {
namespace {

constexpr unsigned server_threads = 2;
constexpr unsigned most_visitors = 128;
constexpr unsigned idle_seconds = 15;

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

/// It takes as long wherever they differ.
bool is_same_secret(std::string_view given, std::string_view wanted) {
  unsigned difference = given.size() == wanted.size() ? 0 : 1;
  for (std::size_t i = 0; i < given.size(); ++i)
    difference |= static_cast<unsigned char>(given[i] ^ wanted[i % wanted.size()]);
  return difference == 0;
}

int listen_at(ListenAddress& at) {
  SocketAddress address = SocketAddress::of(at.host, at.port).value();
  const int listener = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const int yes = 1;
  socklen_t size = address.size();
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  if (listener < 0 || bind(listener, &address.any, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, &address.any, &size) != 0) {
    const std::string cause = std::generic_category().message(errno);
    close(listener);
    fail("cannot serve on port {} of {}: {}; choose another with --serve", at.port, at.host, cause);
  }
  at.port = address.port();
  return listener;
}

}  // namespace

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
        "serve: others could watch the cameras at {}; set INFERRY_TOKEN to a long secret, or give only a "
        "port",
        serve);
  }
}

struct WebServer::Callbacks {
  static std::string_view value(MHD_Connection* visitor, MHD_ValueKind kind, const char* key) {
    const char* found = MHD_lookup_connection_value(visitor, kind, key);
    return found != nullptr ? found : "";
  }

  static bool shows_token(MHD_Connection* visitor, const std::string& token) {
    const std::string_view header = value(visitor, MHD_HEADER_KIND, "Authorization");
    std::string typed(value(visitor, MHD_GET_ARGUMENT_KIND, "token"));
    if (is_same_secret(typed, token)) return true;
    std::ranges::replace(typed, ' ', '+');  // As it was pasted, before the query was decoded.
    return is_same_secret(typed, token) ||
           (lower(header).starts_with("bearer ") && is_same_secret(trim(header.substr(7)), token));
  }

  static Reply reply_to(const WebServer& server, MHD_Connection* visitor, std::string_view method,
                        std::string_view path) {
    if (!server.needs_token()) {
      // Else a web page could point a name of its own at this machine, and read through the user's browser.
      const std::string_view host = value(visitor, MHD_HEADER_KIND, "Host");
      const std::optional<SocketAddress> called = SocketAddress::of(host_in(host));
      if (!host.empty() && !(called && called->is_loopback()))
        return {.status = 403, .body = "Without a token, this server answers only as localhost.\n"};
    } else if (!shows_token(visitor, server.address_.token)) {
      return {.status = 401,
              .body = "Add ?token=TOKEN to the address, or send Authorization: Bearer TOKEN.\n"};
    }
    if (method != "GET" && method != "HEAD")
      return {.status = 405, .body = "Only GET and HEAD are served.\n"};
    return server.handler_(path);
  }

  static MHD_Result answer(void* server, MHD_Connection* visitor, const char* path, const char* method,
                           const char*, const char*, std::size_t* upload_size, void** progress) {
    // To answer before the request has been read to its end would close the connection.
    if (std::exchange(*progress, server) == nullptr || std::exchange(*upload_size, 0) != 0) return MHD_YES;
    Reply reply;
    try {
      reply = reply_to(*static_cast<WebServer*>(server), visitor, method, path);
    } catch (const std::exception& error) {
      reply = {.status = 500, .body = error.what()};
    }
    MHD_Response* response =
        MHD_create_response_from_buffer(reply.body.size(), reply.body.data(), MHD_RESPMEM_MUST_COPY);
    if (response == nullptr) return MHD_NO;
    MHD_add_response_header(response, "Content-Type", reply.type);
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Referrer-Policy", "no-referrer");
    MHD_add_response_header(response, "Cross-Origin-Resource-Policy", "same-origin");
    if (reply.status == 401) MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    if (reply.status == 405) MHD_add_response_header(response, "Allow", "GET, HEAD");
    const MHD_Result queued = MHD_queue_response(visitor, reply.status, response);
    MHD_destroy_response(response);
    return queued;
  }
};

WebServer::WebServer(ListenAddress address, Handler handler)
    : address_(std::move(address)), handler_(std::move(handler)), listener_(listen_at(address_)) {}

void WebServer::start() {
  const int listener = std::exchange(listener_, -1);
  daemon_ = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr,
                             Callbacks::answer, this, MHD_OPTION_LISTEN_SOCKET, listener,
                             MHD_OPTION_THREAD_POOL_SIZE, server_threads, MHD_OPTION_CONNECTION_LIMIT,
                             most_visitors, MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds, MHD_OPTION_END);
  if (daemon_ == nullptr)
    fail("cannot start the server on port {}; check the limits on threads and files", address_.port);
}

WebServer::~WebServer() {
  if (daemon_ != nullptr) MHD_stop_daemon(daemon_);
  if (listener_ >= 0) close(listener_);
}

std::string WebServer::url() const {
  return Url{.scheme = "http", .host = address_.host, .port = address_.port, .path = "/"}.address();
}

}  // namespace inferry::pipeline
