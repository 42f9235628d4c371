#pragma once

#include "pipeline/stages/sink.h"

namespace inferry::pipeline {

struct SinkRequests {
  std::vector<std::string> locations{};
  std::vector<std::function<void(const Result&)>> on_result{};
  std::vector<std::function<void(const Event&)>> on_event{};

  bool has_callbacks() const { return !on_result.empty() || !on_event.empty(); }
};

struct OpenSinks {
  std::vector<SinkPtr> all{};
  const Sink* callbacks = nullptr;  ///< The one of them that calls the application.
};

bool has_data_sink(const SinkRequests& requests, std::span<const SinkFactory> factories,
                   const Models& models);

/// Tells what sinks have missed. With `needs_all`, as at the end of files, it throws.
void report_misses(const Stats& stats, bool needs_all);

/// From the sinks that a user named to open ones, and the file for the counters.
class SinkSet {
 public:
  /// Checks the requests, and opens nothing.
  SinkSet(SinkRequests requests, std::span<const SinkFactory> factories, SinkContext context);

  /// Throws `UsageError` for a file in the way that must be kept.
  OpenSinks open(std::weak_ptr<void> run);

  /// Keeps the sinks off the files of a stream that joins later. Throws `UsageError` if one is an output.
  void guard_inputs(const StreamPlan& plan) const;

  /// Once the sinks are finished.
  void write_stats(const Stats& stats) const;

  /// From any thread.
  std::vector<SinkStats> stats() const;

 private:
  SinkRequests requests_;
  SinkContext context_;
  std::vector<std::pair<Location, SinkFactory>> checked_;
  std::vector<std::shared_ptr<void>> reserved_;  // For each of those, until it is open.

  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<ConnectionState>> connections_;
};

}  // namespace inferry::pipeline
