// The server accepts connections itself, and each has a thread. So it can refuse with 503, drop silent
// callers, and let a handler wait. One budget covers all bodies and replies, and a reply is encoded on its
// worker, which bounds the pictures and bytes that callers can make it hold.
#include "server/http/connections.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <vector>

namespace inferry::server {
namespace {

using namespace std::chrono_literals;

constexpr int most_surplus = 32;
constexpr auto surplus_patience = 2s;
constexpr auto silence_that_gives_way = 1s;
constexpr auto longest_linger = 5s;
constexpr std::size_t most_lingering = 256;
constexpr int tick_milliseconds = 50;

/// Throws away what has come. False at the end of it.
bool has_more(int socket) {
  std::array<char, 65536> ignored;
  const ssize_t count = recv(socket, ignored.data(), ignored.size(), MSG_DONTWAIT);
  return count > 0 || (count < 0 && errno == EAGAIN);
}

}  // namespace

Connections::Connections(Descriptor listener, std::optional<TlsIdentity> tls, int limit)
    : listener_(std::move(listener)), tls_(std::move(tls)), limit_(limit) {}

void Connections::start(Serve serve, std::function<void()> tick) {
  thread_ = std::thread(&Connections::run, this, std::move(serve), std::move(tick));
}

void Connections::stop_accepting() {
  is_stopping_ = true;
  shutdown(listener_.get(), SHUT_RDWR);  // It wakes the thread.
  if (thread_.joinable()) thread_.join();
}

void Connections::run(const Serve& serve, const std::function<void()>& tick) {
  while (!is_stopping_) {
    cut_overdue();
    linger(accept_one(serve));
    tick();
  }
}

int Connections::count(bool surplus) const {
  const auto is_counted = [&](const auto& each) {
    return each.second.phase != Phase::cut && each.second.is_surplus == surplus;
  };
  return static_cast<int>(std::ranges::count_if(open_, is_counted));
}

Connections::Entry* Connections::longest_silent() {
  Entry* found = nullptr;
  Clock::time_point earliest = Clock::now() - silence_that_gives_way;
  for (auto& [socket, entry] : open_) {
    if (entry.is_surplus || entry.phase > Phase::reading || entry.since >= earliest) continue;
    found = &entry;
    earliest = entry.since;
  }
  return found;
}

bool Connections::has_room() {
  const std::lock_guard lock(mutex_);
  return count(false) < limit_ || count(true) < most_surplus || longest_silent() != nullptr;
}

/// False if callers must stay in the backlog for now, as also when descriptors or threads have run out.
bool Connections::accept_one(const Serve& serve) try {
  if (!has_room()) return false;
  sockaddr_storage address{};
  auto* peer = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  Descriptor plain(accept4(listener_.get(), peer, &size, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!plain) return errno == EAGAIN || errno == ECONNABORTED;
  Entry entry;
  if (tls_) {
    const int yes = 1;
    setsockopt(plain.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes));
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0) return false;
    Descriptor caller = std::exchange(plain, Descriptor(ends[0]));
    entry.relay = std::make_unique<TlsRelay>(*tls_, std::move(caller), Descriptor(ends[1]));
  }
  entry.own = Descriptor(fcntl(plain.get(), F_DUPFD_CLOEXEC, 0));
  if (!entry.own) return false;
  {
    const std::lock_guard lock(mutex_);
    if (count(false) >= limit_) {
      Entry* silent = longest_silent();
      entry.is_surplus = silent == nullptr;
      if (silent != nullptr) {
        shutdown(silent->own.get(), SHUT_RDWR);
        silent->phase = Phase::cut;
        ++cuts_.displaced;
      }
    }
    open_.insert_or_assign(plain.get(), std::move(entry));
  }
  const int socket = plain.release();
  if (serve(socket, peer, size)) return true;
  on_closed(socket);
  return false;
} catch (const std::exception&) {
  return false;
}

void Connections::cut_overdue() {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  for (auto& [socket, entry] : open_) {
    if (entry.phase > Phase::reading) continue;
    if (now - entry.since < (entry.is_surplus ? surplus_patience : caller_patience)) continue;
    shutdown(entry.own.get(), SHUT_RDWR);
    entry.phase = Phase::cut;
    ++cuts_.timed_out;
  }
  lingering_.splice(lingering_.end(), closed_);
}

/// Waits for bytes to throw away, or for a caller.
void Connections::linger(bool takes_callers) {
  const Clock::time_point oldest = Clock::now() - longest_linger;
  while (!lingering_.empty() && (lingering_.size() > most_lingering || lingering_.front().since < oldest))
    lingering_.pop_front();
  std::vector<pollfd> waits;
  waits.reserve(lingering_.size() + 1);
  for (const Entry& entry : lingering_) waits.push_back({entry.own.get(), POLLIN, 0});
  if (takes_callers) waits.push_back({listener_.get(), POLLIN, 0});
  if (poll(waits.data(), waits.size(), takes_callers ? tick_milliseconds : 2) <= 0) return;
  auto wait = waits.begin();
  for (auto entry = lingering_.begin(); entry != lingering_.end(); ++wait) {
    if (wait->revents == 0 || has_more(wait->fd)) {
      ++entry;
    } else if (entry->relay && entry->relay->is_sending()) {
      (entry++)->own = Descriptor();  // Its end of the pair would wake every poll.
    } else {
      entry = lingering_.erase(entry);
    }
  }
}

void Connections::flush(Clock::time_point deadline) {
  const std::lock_guard lock(mutex_);
  lingering_.splice(lingering_.end(), closed_);
  const auto is_sending = [](const Entry& entry) { return entry.relay && entry.relay->is_sending(); };
  while (std::ranges::any_of(lingering_, is_sending) && Clock::now() < deadline)
    std::this_thread::sleep_for(2ms);
}

void Connections::enter(int socket, Phase phase) {
  const std::lock_guard lock(mutex_);
  const auto found = open_.find(socket);
  if (found == open_.end() || found->second.phase == Phase::cut) return;
  found->second.phase = phase;
  found->second.since = Clock::now();
  found->second.progress = 0;
}

bool Connections::on_head(int socket) {
  enter(socket, Phase::reading);
  const std::lock_guard lock(mutex_);
  Entry& entry = open_.at(socket);
  entry.is_surplus = entry.is_surplus && count(false) >= limit_;
  return !entry.is_surplus;
}

void Connections::on_body(int socket, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  Entry& entry = open_.at(socket);
  entry.progress += bytes;
  if (entry.progress < least_progress) return;
  entry.progress = 0;
  entry.since = Clock::now();
}

void Connections::on_whole(int socket) { enter(socket, Phase::answering); }
void Connections::on_answered(int socket) { enter(socket, Phase::waiting); }

void Connections::on_closed(int socket) {
  const std::lock_guard lock(mutex_);
  auto node = open_.extract(socket);
  if (node.empty()) return;
  Entry& entry = closed_.emplace_back(std::move(node.mapped()));
  shutdown(entry.own.get(), SHUT_WR);
  entry.since = Clock::now();
}

bool Connections::was_cut(int socket) const {
  const std::lock_guard lock(mutex_);
  const auto found = open_.find(socket);
  return found != open_.end() && found->second.phase == Phase::cut;
}

bool Connections::is_answering() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(open_, [](const auto& each) { return each.second.phase == Phase::answering; });
}

Connections::Counts Connections::counts() const {
  const std::lock_guard lock(mutex_);
  Counts now = cuts_;
  for (const auto& [socket, entry] : open_) {
    if (entry.phase != Phase::cut) ++(entry.phase == Phase::waiting ? now.waiting : now.busy);
  }
  return now;
}

}  // namespace inferry::server
