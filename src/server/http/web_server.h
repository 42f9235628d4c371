#pragma once

#include "inferry/pipeline.h"
#include "server/http/access.h"
#include "server/http/connections.h"
#include "server/http/listen_address.h"
#include "server/prometheus.h"

struct MHD_Daemon;

namespace inferry::server {

/// Reads requests within the limits, and sends their replies. Each connection has a thread, so a slow caller
/// holds up nobody, and a handler may wait.
class WebServer {
 public:
  struct Handlers {
    std::function<Reply(Call&)> answer;  ///< What it throws becomes the reply.

    /// Hears once of each request, however that ends. The seconds are from its last byte to its reply.
    std::function<void(const Call&, unsigned status, double seconds)> count;
  };

  /// Throws `UsageError` for limits that can never work.
  static void check(const PipelineOptions& options);

  WebServer(ListenAddress address, const PipelineOptions& options, Handlers handlers);
  WebServer(const WebServer&) = delete;
  WebServer& operator=(const WebServer&) = delete;
  ~WebServer() { stop(); }

  /// Gives the replies that are under way a moment to go out. Afterwards no handler runs.
  void stop();

  std::string url() const;
  bool needs_token() const { return !address_.token.empty(); }
  void add_metrics(Metrics& metrics) const;

 private:
  class Exchange;
  struct Callbacks;

  void give_back_memory();

  ListenAddress address_;
  const bool has_tls_;
  const std::size_t max_body_;
  const Handlers handlers_;
  const Access access_;
  const std::shared_ptr<MemoryBudget> memory_;
  const std::shared_ptr<MemoryBudget> strangers_memory_;  // For forms that have yet to show their api_key.
  std::size_t most_used_ = 0;
  pipeline::Clock::time_point last_trim_{};
  Connections connections_;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace inferry::server
