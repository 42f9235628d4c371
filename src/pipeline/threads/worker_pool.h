#pragma once

#include <list>

#include "pipeline/threads/run_thread.h"
#include "pipeline/worker.h"

namespace inferry::pipeline {

/// The workers' threads. One that hangs is replaced, and its items fail.
class WorkerPool {
 public:
  using MakeWorker = std::function<std::unique_ptr<Worker>(unsigned index)>;

  /// With a `timeout` of 0, the limit follows each model's own speed, and holds only in a live run
  /// and for requests.
  WorkerPool(Scheduler& scheduler, MakeWorker make_worker, double timeout);

  /// Returns once all are ready.
  void start(const std::shared_ptr<void>& run, int count);

  /// Call it often. It throws if workers keep hanging, or one cannot be replaced.
  void supervise(bool is_live);

  /// Returns how many were left behind.
  int end(Clock::time_point deadline);

  /// From any thread.
  int hung() const { return hung_; }

 private:
  struct Slot {
    unsigned index;
    std::shared_ptr<WorkerActivity> activity;
    std::future<void> ready;
    RunThread thread;
    std::uint64_t job = 0;
    double busy_seconds = 0;  ///< On that job, less the time in which a model was compiled.
    bool was_reported = false;
  };

  Slot spawn(unsigned index);
  double limit(const WorkerActivity::State& state) const;
  WorkerActivity::State poll(Slot& slot);
  void forget_returned();
  void fail_items(Items& items, double seconds);
  void count_hang(double seconds, bool may_be_callers_doing);

  Scheduler& scheduler_;
  const MakeWorker make_worker_;
  const double timeout_;
  std::weak_ptr<void> run_;
  std::list<Slot> working_;
  std::list<Slot> given_up_;
  std::map<std::size_t, std::deque<double>> durations_;  // Of each model's latest batches.
  std::deque<Clock::time_point> hangs_;                  // Workers that hung together count once.
  Clock::time_point last_round_ = Clock::now();
  std::atomic<int> hung_ = 0;
};

}  // namespace inferry::pipeline
