#pragma once

#include "pipeline/stream.h"

namespace inferry::pipeline {

/// A stream on its way into a run.
struct Joiner {
  StreamPtr stream;
  StreamPtr predecessor{};  ///< Of the same name, and about to leave. The sinks must hear of that first.
};

/// Which streams are in a run, and where each is counted. Of one that has left, only the counters remain, and
/// the next of its name goes on with them. Any thread may use it, but only one at a time may seat and add.
class Roster {
 public:
  explicit Roster(Scheduler& scheduler) : scheduler_(scheduler) {}

  /// Gives each its `place`, and the counts that it is to go on from. The roster itself stays as it is.
  std::vector<Joiner> seat(const std::vector<StreamPtr>& streams,
                           const std::function<bool(const Stream&)>& is_leaving) const;

  /// Connects them to the scheduler, as they were seated.
  void add(const std::vector<Joiner>& joiners);
  void strike(const Stream& stream);

  std::vector<StreamPtr> running() const;

  /// With `is_over`, all have ended.
  std::vector<SourceStats> stats(bool is_over) const;

 private:
  void seat_after_namesake(Joiner& joiner, const std::function<bool(const Stream&)>& is_leaving,
                           std::set<std::size_t>& taken) const;

  Scheduler& scheduler_;
  mutable std::mutex mutex_;                        // It comes before the scheduler's.
  std::vector<SourceStats*> counters_;              // By place.
  std::multimap<std::string, std::size_t> places_;  // Of the streams that have one name.
  std::multimap<std::size_t, StreamPtr> running_;   // By place, each after its predecessor.
};

}  // namespace inferry::pipeline
