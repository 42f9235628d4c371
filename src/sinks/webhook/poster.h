#pragma once

#include <condition_variable>

#include "io/net/transfer.h"
#include "io/net/url.h"
#include "sinks/mqtt/outbox.h"

namespace inferry::pipeline {

/// A webhook's URL, taken apart. Throws `UsageError`, which holds no secret.
struct Webhook {
  explicit Webhook(const std::string& location);

  Url url;  ///< Without inferry's own options.
  Trust trust;
  std::string bearer_token;
};

/// Posts what is in its outbox, in order, and tries again until the server has answered for good.
class Poster {
 public:
  Poster(Webhook webhook, std::shared_ptr<ConnectionState> connection);

  /// On a thread of its own, until it is closed and all is sent, or is abandoned.
  void run();

  // From any thread.
  void post(Message::Kind kind, std::string json);
  bool is_half_full() const { return outbox_.is_half_full(); }
  void close();
  void abandon();

 private:
  struct Answer {
    long status = 0;  // 0 if there was none.
    double retry_after = 0;
    std::string problem{};
  };

  Answer send(Transfer& transfer, const Message& message);
  void set_up(Transfer& transfer) const;

  Webhook webhook_;
  const std::shared_ptr<ConnectionState> connection_;
  Outbox outbox_;
  const std::string run_id_;
  std::atomic<std::uint64_t> posted_ = 0;
  std::atomic<bool> is_abandoned_ = false;
  Watchdog watchdog_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_closed_ = false;
};

}  // namespace inferry::pipeline
