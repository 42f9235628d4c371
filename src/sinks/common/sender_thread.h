#pragma once

#include "pipeline/stages/sink.h"
#include "pipeline/threads/run_thread.h"

namespace inferry::pipeline {

/// A thread that talks to a peer. It owns what it uses, so that it can be left behind in a call that no
/// timeout reaches, such as the look-up of a name.
class SenderThread : public RunThread {
 public:
  explicit SenderThread(std::function<void()> body)
      : RunThread(nullptr, [body = std::move(body)] {
          block_broken_pipe_signal();
          body();
        }) {}
  SenderThread(const SenderThread&) = delete;
  SenderThread& operator=(const SenderThread&) = delete;
  ~SenderThread() { has_ended_by(Clock::now()) ? thread.join() : thread.detach(); }

  /// For it to send what is left: a moment after a stop, and else until nothing has been sent for some
  /// seconds.
  void wait_for_rest(const ConnectionState& connection, const RunEnd& end) const {
    using namespace std::chrono_literals;
    constexpr auto patience = 5s;
    Clock::time_point deadline = end.at + (end.stopped ? 300ms : patience);
    for (std::int64_t sent = connection.sent;
         !has_ended_by(deadline) && !end.stopped && connection.sent > sent; sent = connection.sent)
      deadline = Clock::now() + patience;
  }
};

}  // namespace inferry::pipeline
