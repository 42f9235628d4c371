#include "sinks/mqtt/outbox.h"

#include <algorithm>
#include <utility>

namespace inferry::pipeline {

void Outbox::mark_changed(const std::string& topic) {
  if (is_changed_.insert(topic).second) changed_.push_back(topic);
}

void Outbox::trim(Queue& queue) {
  while (queue.messages.size() > most_messages || (queue.bytes > most_bytes && queue.messages.size() > 1)) {
    queue.bytes -= queue.messages.front().payload.size();
    queue.messages.pop_front();
    ++connection_->missed;
  }
}

void Outbox::post(Message message) {
  const std::lock_guard lock(mutex_);
  if (message.kind == Message::Kind::state) {
    Message& state = states_[message.topic];
    if (!message.picture && !state.topic.empty() && state.payload == message.payload) return;
    mark_changed(message.topic);
    state = std::move(message);
    return;
  }
  Queue& queue = queue_for(message);
  queue.bytes += message.payload.size();
  queue.messages.push_back(std::move(message));
  trim(queue);
}

std::optional<std::pair<std::uint64_t, Message>> Outbox::take() {
  const std::lock_guard lock(mutex_);
  Queue& queue = events_.messages.empty() ? results_ : events_;
  Message next;
  if (!changed_.empty()) {
    next = states_.at(changed_.front());
    is_changed_.erase(next.topic);
    changed_.pop_front();
  } else if (!queue.messages.empty()) {
    next = std::move(queue.messages.front());
    queue.bytes -= next.payload.size();
    queue.messages.pop_front();
  } else {
    return std::nullopt;
  }
  return *unconfirmed_.emplace(++last_ticket_, std::move(next)).first;
}

void Outbox::confirm(std::uint64_t ticket) {
  const std::lock_guard lock(mutex_);
  const auto confirmed = unconfirmed_.extract(ticket);
  if (confirmed && confirmed.mapped().kind != Message::Kind::state) ++connection_->sent;
}

void Outbox::give_up(std::uint64_t ticket) {
  const std::lock_guard lock(mutex_);
  if (unconfirmed_.erase(ticket) > 0) ++connection_->missed;
}

void Outbox::rewind() {
  const std::lock_guard lock(mutex_);
  for (auto last = unconfirmed_.rbegin(); last != unconfirmed_.rend(); ++last) {
    Message& message = last->second;
    if (message.kind == Message::Kind::state) continue;
    Queue& queue = queue_for(message);
    queue.bytes += message.payload.size();
    queue.messages.push_front(std::move(message));
  }
  unconfirmed_.clear();
  trim(events_);
  trim(results_);
  for (const auto& [topic, state] : states_) mark_changed(topic);
}

bool Outbox::empty() const {
  const std::lock_guard lock(mutex_);
  return changed_.empty() && events_.messages.empty() && results_.messages.empty() && unconfirmed_.empty();
}

bool Outbox::is_half_full() const {
  const std::lock_guard lock(mutex_);
  return std::max(events_.messages.size(), results_.messages.size()) >= most_messages / 2 ||
         std::max(events_.bytes, results_.bytes) >= most_bytes / 2;
}

void Outbox::abandon() {
  const std::lock_guard lock(mutex_);
  connection_->missed +=
      std::ssize(std::exchange(events_, {}).messages) + std::ssize(std::exchange(results_, {}).messages);
  connection_->missed += std::ranges::count_if(std::exchange(unconfirmed_, {}), [](const auto& each) {
    return each.second.kind != Message::Kind::state;
  });
}

}  // namespace inferry::pipeline
