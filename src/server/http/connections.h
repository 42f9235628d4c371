#pragma once

#include <sys/socket.h>

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "pipeline/clock.h"
#include "server/http/tls.h"

namespace inferry::server {

/// How long a caller may take for a request's head, and for each `least_progress` bytes of its body.
inline constexpr std::chrono::seconds caller_patience{15};
inline constexpr std::size_t least_progress = std::size_t{64} << 10U;

/// Accepts connections on a thread of its own, keeps them within their limit, and cuts off the slow.
///
/// At the limit, one that has been silent for a second gives way. Where none has, a few more are taken, so
/// that they can be told to try again. A connection that HTTP is done with is still read for a while, since
/// to close on unread bytes would destroy the refusal that was sent before them.
class Connections {
 public:
  /// Takes over a socket that speaks plain HTTP. The calls below name a connection by it.
  using Serve = std::function<bool(int socket, const sockaddr* peer, socklen_t size)>;

  struct Counts {
    int waiting = 0;  ///< For a request.
    int busy = 0;
    std::int64_t timed_out = 0;
    std::int64_t displaced = 0;
  };

  Connections(Descriptor listener, std::optional<TlsIdentity> tls, int limit);
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;
  ~Connections() { stop_accepting(); }

  /// `tick` is called every 50 ms or sooner.
  void start(Serve serve, std::function<void()> tick);
  void stop_accepting();

  /// Whether a reply is being made or sent.
  bool is_answering() const;

  /// Waits until TLS has passed on what the connections that HTTP is done with have sent.
  void flush(pipeline::Clock::time_point deadline);

  // In the order of their calls. The first returns false if the connection is beyond the limit.
  bool on_head(int socket);
  void on_body(int socket, std::size_t bytes);
  void on_whole(int socket);
  void on_answered(int socket);
  void on_closed(int socket);

  /// Whether it was the server that ended it.
  bool was_cut(int socket) const;
  Counts counts() const;

 private:
  using Clock = pipeline::Clock;
  enum class Phase { waiting, reading, answering, cut };

  struct Entry {
    Descriptor own{};  ///< Of the same socket, which so outlives HTTP's use of it.
    std::unique_ptr<TlsRelay> relay{};
    bool is_surplus = false;
    Phase phase = Phase::waiting;
    Clock::time_point since = Clock::now();  ///< When it last got on.
    std::size_t progress = 0;
  };

  void run(const Serve& serve, const std::function<void()>& tick);
  int count(bool surplus) const;
  Entry* longest_silent();
  bool has_room();
  bool accept_one(const Serve& serve);
  void cut_overdue();
  void linger(bool takes_callers);
  void enter(int socket, Phase phase);

  Descriptor listener_;
  const std::optional<TlsIdentity> tls_;
  const int limit_;

  mutable std::mutex mutex_;
  std::map<int, Entry> open_;
  std::list<Entry> closed_;
  Counts cuts_;

  std::list<Entry> lingering_;  // The thread's own.
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;
};

}  // namespace inferry::server
