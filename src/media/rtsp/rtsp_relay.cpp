// libcurl makes the TLS connection of rtsps, and a relay on loopback carries FFmpeg's session. FFmpeg's RTSP
// code checks no certificate in most versions, and takes no connection from outside.
#include "media/rtsp/rtsp_relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <list>
#include <random>

#include "core/error.h"
#include "core/log.h"
#include "media/rtsp/rtsp_request.h"

namespace inferry::media {
namespace {

using Clock = Watchdog::Clock;

constexpr int rtsps_port = 322;
constexpr int moment_ms = 50;
constexpr std::size_t chunk_size = std::size_t{1} << 16U;

[[noreturn]] void fail_on_loopback() {
  fail("rtsps needs a port on 127.0.0.1, and got none ({}); bring the loopback interface up",
       std::generic_category().message(errno));
}

File own_socket(int descriptor) {
  if (descriptor < 0) fail_on_loopback();
  const std::unique_ptr<int, void (*)(const int*)> original(&descriptor,
                                                            [](const int* each) { close(*each); });
  return {descriptor, "the relay's socket"};
}

bool must_wait() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

RtspRelay::RtspRelay(Url server, Trust trust, const Watchdog& watchdog)
    : server_(std::move(server)), trust_(std::move(trust)), tls_(trust_, watchdog) {
  if (server_.port == 0) server_.port = rtsps_port;
  connect();

  const int listener =
      listener_.emplace(own_socket(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)))
          .descriptor();
  sockaddr_in local{};
  local.sin_family = AF_INET;
  local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof local;
  auto* name = reinterpret_cast<sockaddr*>(&local);
  if (bind(listener, name, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, name, &size) != 0)
    fail_on_loopback();
  std::random_device random;
  stand_in_ = fmt::format("rtsp://127.0.0.1:{}/{:08x}{:08x}{:08x}{:08x}", ntohs(local.sin_port), random(),
                          random(), random(), random());
  thread_ = std::thread([this] {
    try {
      const std::optional<File> caller = admit();
      listener_.reset();
      if (caller) carry(caller->descriptor());
    } catch (const std::exception& error) {
      log::debug("{}: {}", server_.shown, error.what());  // FFmpeg finds its connection closed.
    }
  });
}

RtspRelay::~RtspRelay() {
  deadline_ = Clock::now() + std::chrono::milliseconds(100);  // For FFmpeg's last words.
  thread_.join();
}

std::string RtspRelay::address() const {
  const bool has_login = !server_.user.empty() || !server_.password.empty();
  return std::string(stand_in_).insert(std::string_view("rtsp://").size(), has_login ? "user:password@" : "");
}

void RtspRelay::connect() {
  const Url origin{.scheme = "https", .host = server_.host, .port = server_.port};
  tls_.set(CURLOPT_URL, origin.address().c_str());
  tls_.set(CURLOPT_CONNECT_ONLY, 1L);
  tls_.set(CURLOPT_SSL_ENABLE_ALPN, 0L);  // What follows is not HTTP.
  for (tls_.start(); !tls_.outcome(); tls_.wait()) tls_.advance();
  if (const CURLcode code = tls_.outcome().value_or(CURLE_OK); code != CURLE_OK) tls_.fail_with(code);
}

std::optional<File> RtspRelay::admit() const {
  constexpr std::size_t most_callers = 16;
  const std::string greeting = "OPTIONS " + stand_in_;
  std::list<File> callers;
  while (Clock::now() < deadline_.load()) {
    std::vector<pollfd> watched{{listener_->descriptor(), POLLIN, 0}};
    for (const File& caller : callers) watched.push_back({caller.descriptor(), POLLIN, 0});
    poll(watched.data(), watched.size(), moment_ms);
    for (auto caller = callers.begin(); caller != callers.end();) {
      std::string said(greeting.size(), '\0');
      const bool is_silent =
          recv(caller->descriptor(), said.data(), said.size(), MSG_PEEK) < 0 && must_wait();
      if (said == greeting) return std::move(*caller);
      caller = is_silent ? std::next(caller) : callers.erase(caller);
    }
    const int next = accept4(listener_->descriptor(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (next >= 0) callers.push_back(own_socket(next));
    if (callers.size() > most_callers) callers.pop_front();
  }
  return std::nullopt;
}

bool RtspRelay::take_from_caller(int caller) {
  std::array<char, chunk_size> chunk;
  const ssize_t count = recv(caller, chunk.data(), chunk.size(), 0);
  if (count <= 0) return count < 0 && must_wait();
  std::string_view rest = unparsed_.append(chunk.data(), count);
  while (const std::optional<std::size_t> size = rtsp_message_size(rest)) {
    const std::string_view message = rest.substr(0, *size);
    if (message.starts_with('$')) {
      for_server_ += message;
    } else {
      for_server_ += readdressed(std::string(message), stand_in_, server_);
    }
    rest.remove_prefix(*size);
  }
  unparsed_.erase(0, unparsed_.size() - rest.size());
  return true;
}

bool RtspRelay::send_to_server() {
  std::size_t count = 0;
  const CURLcode code = curl_easy_send(tls_.handle(), for_server_.data(), for_server_.size(), &count);
  for_server_.erase(0, count);
  return code == CURLE_OK || code == CURLE_AGAIN;
}

bool RtspRelay::take_from_server() {
  std::array<char, chunk_size> chunk;
  std::size_t count = 0;
  const CURLcode code = curl_easy_recv(tls_.handle(), chunk.data(), chunk.size(), &count);
  for_caller_.append(chunk.data(), count);
  return code == CURLE_AGAIN || (code == CURLE_OK && count > 0);
}

// A side is read only when what it last said has been passed on, so a slow reader holds its writer back.
void RtspRelay::carry(int caller) {
  const int on = 1;
  setsockopt(caller, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const auto server = tls_.info<curl_socket_t>(CURLINFO_ACTIVESOCKET, CURL_SOCKET_BAD);
  while (Clock::now() < deadline_.load()) {
    if (for_server_.empty() && !take_from_caller(caller)) return;
    if (!for_server_.empty() && !send_to_server()) return;
    if (for_caller_.empty() && !take_from_server()) return;
    if (!for_caller_.empty()) {
      const ssize_t count = send(caller, for_caller_.data(), for_caller_.size(), MSG_NOSIGNAL);
      // A caller that has left may have said more before.
      for_caller_.erase(0, count >= 0 ? count : must_wait() ? 0 : for_caller_.size());
      if (for_caller_.empty()) continue;  // TLS may hold more, which `poll` would not show.
    }
    const auto watch = [](int socket, bool reads, bool writes) {
      return pollfd{reads || writes ? socket : -1,
                    static_cast<short>((reads ? POLLIN : 0) | (writes ? POLLOUT : 0)), 0};
    };
    std::array watched{watch(caller, for_server_.empty(), !for_caller_.empty()),
                       watch(server, for_caller_.empty(), !for_server_.empty())};
    poll(watched.data(), watched.size(), moment_ms);
  }
}

}  // namespace inferry::media
