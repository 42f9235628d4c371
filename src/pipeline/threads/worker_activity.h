#pragma once

#include <mutex>

#include "pipeline/item.h"

namespace inferry::pipeline {

/// What one worker is busy with, so that another thread can tell that it hangs, and fail its items for it.
class WorkerActivity {
 public:
  // The worker's. It counts as busy with its set-up until the first `end`.
  void begin(const Items& batch);

  /// False if it has been given up. Its batch is then accounted for, and it must take no other.
  bool end();

  struct State {
    std::uint64_t job = 0;  ///< It changes with each batch.
    bool is_busy = true;
    std::size_t model = 0;
    std::vector<std::shared_ptr<Stream>> streams{};  ///< Those of the batch in hand.
    bool has_requests = false;
    std::vector<double> finished{};  ///< By model, the seconds of a batch since the last poll, or 0.
  };
  State poll();

  /// Returns stand-ins for the items of that job, or nothing if it has ended after all.
  std::optional<Items> give_up(std::uint64_t job);

 private:
  mutable std::mutex mutex_;
  State state_;
  std::vector<Item> stand_ins_;
  Clock::time_point begun_;
  bool is_given_up_ = false;
};

}  // namespace inferry::pipeline
