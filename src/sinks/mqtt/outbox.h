#pragma once

#include <deque>
#include <set>

#include "pipeline/stages/connection.h"

namespace inferry::pipeline {

struct Message {
  /// In the order that they are sent. A state is retained, and only its latest value matters.
  enum class Kind { state, event, result };

  Kind kind = Kind::state;
  std::string topic{};
  std::string payload{};
  std::function<std::string()> picture{};  ///< If set, it gives the payload when it is sent.
};

/// What waits for the broker, within bounds. Results never push out events. Any thread may use it.
class Outbox {
 public:
  static constexpr std::size_t most_messages = 1000;  // Of each kind, like the next.
  static constexpr std::size_t most_bytes = std::size_t{8} << 20U;

  explicit Outbox(std::shared_ptr<ConnectionState> connection) : connection_(std::move(connection)) {}

  void post(Message message);

  /// The message stays here, under its ticket, until the broker has confirmed it.
  std::optional<std::pair<std::uint64_t, Message>> take();
  void confirm(std::uint64_t ticket);

  /// The peer has refused it for good, so it counts as missed.
  void give_up(std::uint64_t ticket);

  /// For a new connection: what was not confirmed goes again, and so does every state, which a broker
  /// forgets.
  void rewind();

  bool empty() const;

  /// Whether it will soon have to give up messages.
  bool is_half_full() const;

  /// Counts what is left as missed.
  void abandon();

 private:
  struct Queue {
    std::deque<Message> messages;
    std::size_t bytes = 0;
  };

  Queue& queue_for(const Message& message) {
    return message.kind == Message::Kind::event ? events_ : results_;
  }
  void trim(Queue& queue);
  void mark_changed(const std::string& topic);

  const std::shared_ptr<ConnectionState> connection_;
  mutable std::mutex mutex_;
  std::map<std::string, Message> states_;
  std::deque<std::string> changed_;  // Topics in order, and the same as a set.
  std::set<std::string> is_changed_;
  Queue events_;
  Queue results_;
  std::map<std::uint64_t, Message> unconfirmed_;
  std::uint64_t last_ticket_ = 0;
};

}  // namespace inferry::pipeline
