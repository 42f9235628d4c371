#pragma once

#include <functional>
#include <string>

struct MHD_Daemon;

namespace inferry::pipeline {

/// Where the server listens, and whom it lets in.
struct ListenAddress {
  /// `serve` is "PORT" or "ADDRESS:PORT". Throws `UsageError` unless that is loopback, or there is a token.
  ListenAddress(const std::string& serve, std::string given_token);

  std::string host;
  int port = 0;
  std::string token;
};

struct Reply {
  unsigned status = 200;
  const char* type = "text/plain; charset=utf-8";
  std::string body{};
};

/// Answers GET and HEAD, on a few threads of its own that no visitor can hold up.
class WebServer {
 public:
  using Handler = std::function<Reply(std::string_view path)>;

  /// Takes the port. Visitors wait there until `start`.
  WebServer(ListenAddress address, Handler handler);
  WebServer(const WebServer&) = delete;
  WebServer& operator=(const WebServer&) = delete;
  ~WebServer();

  void start();
  std::string url() const;
  bool needs_token() const { return !address_.token.empty(); }

 private:
  struct Callbacks;

  ListenAddress address_;
  Handler handler_;
  int listener_;  // Until the daemon owns it.
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace inferry::pipeline
