#pragma once

#include <deque>
#include <mutex>

#include "pipeline/stages/analytic.h"
#include "server/reply.h"

namespace inferry::pipeline {

/// The last events of all sources, for the page. Any thread may use it.
class RecentEvents {
 public:
  void add(PendingEvent event);

  /// For "/events", the list; for "/events/N.jpg", "/events/N-small.jpg" and "/events/N.mp4", that of one.
  server::Reply answer(std::string_view path) const;

 private:
  using Entry = std::shared_ptr<const PendingEvent>;

  std::string list() const;
  Entry find(std::string_view number) const;

  mutable std::mutex mutex_;
  std::deque<Entry> events_;  // The newest first.
  std::uint64_t added_ = 0;   // The newest one's number.
};

}  // namespace inferry::pipeline
