// Has the CPU runtimes timed for one model, once for a machine. Another process does it: that one gives back
// the memory of the runtimes that lose, may crash, runs at the lowest priority, and ends with this one, so
// that nothing waits for it. The winner serves models that are opened later. One that is open keeps its
// runtime, since a result must not depend on how soon the timing ended.
#pragma once

#include <atomic>
#include <functional>

#include "runtime/timing/contest.h"

namespace inferry::runtime {

/// Safe to use from any number of threads.
class Timer {
 public:
  /// It takes the times from the cache, if that has them. `runtimes` are in the order of the first guess.
  Timer(std::string model, const graph::Graph& graph, std::vector<std::string> runtimes);
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer();

  /// Empty until they are known.
  Times times() const;

  /// Counts an execution. Once the run has proved long enough, `contest` is asked for what to time.
  void count(double seconds, const std::function<std::optional<Contest>()>& contest);

 private:
  enum class Mode { background, wait, off };
  struct Shared;

  static Mode wanted_mode();
  static void converse(Shared& shared, const Contest& contest);
  void start(Contest contest);
  void tell_news();

  const std::string model_;
  const std::vector<std::string> runtimes_;
  const std::string key_;
  const Mode mode_;
  const std::shared_ptr<Shared> shared_;  // With the thread, which nothing waits for.

  std::atomic<int> tries_left_ = 0;
  std::atomic<int> executions_ = 0;
  std::atomic<std::int64_t> microseconds_ = 0;
  std::atomic<bool> is_starting_ = false;
};

/// Whether any thread is waiting for a timing.
bool awaits_timing();

}  // namespace inferry::runtime
