// The way of a request, a folder for each half:
//
//   http/     Takes connections, lets callers in and reads their bodies, within the limits.
//   routes/   Turns what they ask into the pipeline's requests, and its results into replies.
#pragma once

#include "pipeline/stages/sink.h"
#include "server/reply.h"

namespace inferry::server {

/// Answers requests for a run's models, and hands other paths to the page.
class Server {
 public:
  /// Answers GET and HEAD for callers who were let in, on up to two threads at once.
  using Page = std::function<Reply(std::string_view path)>;

  /// Throws `UsageError` for an address, a token or limits that can never work.
  static void check(const pipeline::Location& address, const pipeline::SinkContext& context);

  /// Takes the port while the models are compiled, to tell that the server lives and is not ready.
  static std::shared_ptr<void> reserve(const pipeline::Location& address,
                                       const pipeline::SinkContext& context);

  /// Callers wait until `start`.
  Server(const pipeline::Location& address, const pipeline::SinkContext& context, Page page);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  /// Sends the replies that are under way. Afterwards the page is not called.
  ~Server();

  void start();

  /// What that stream hides in its pictures, replies hide too.
  void add(const pipeline::StreamInfo& stream);

  std::string url() const;
  bool needs_token() const;

  /// As /v1/predict/NAME takes them.
  std::vector<std::string> model_names() const;

  /// Of the requests, in Prometheus's text format.
  std::string metrics() const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace inferry::server
