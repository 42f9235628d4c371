// What waits for a sink that is behind a queue; sink_queue.h has the rules.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <utility>

#include "inferry/error.h"
#include "pipeline/stages/sink.h"

namespace inferry::pipeline {

struct SinkJob {
  enum class Kind { result, event, control };

  Kind kind = Kind::control;
  std::function<void(Sink&)> call{};
  std::size_t bytes = 0;
  bool may_be_missed = false;
};

/// The sink, its queue and what its thread does. The thread shares it, so that it can be left behind.
class Backlog {
 public:
  static constexpr std::size_t most_jobs = 1000;  // Of each kind, like the next.
  static constexpr std::size_t most_queued_bytes = std::size_t{32} << 20U;
  static constexpr std::chrono::seconds stuck_after{5};
  static constexpr std::chrono::seconds longest_finish{60};
  static constexpr std::chrono::milliseconds retry_pause{500};
  static constexpr std::chrono::milliseconds idle_pause{200};

  Backlog(SinkPtr inner, std::shared_ptr<ConnectionState> own, const SinkQueuePolicy& policy)
      : sink(std::move(inner)), connection(std::move(own)), policy_(policy) {}

  void post(SinkJob job) {
    std::vector<SinkJob> missed;  // Letting go of a result runs plugins' code.
    const std::lock_guard lock(mutex_);
    const SinkJob::Kind kind = job.kind;
    count(job, 1);
    jobs_.push_back(std::move(job));
    const auto is_spare = [&](const SinkJob& each) { return each.kind == kind && each.may_be_missed; };
    while (is_over(kind)) {
      const auto oldest = std::find_if(jobs_.begin(), jobs_.end() - 1, is_spare);
      if (oldest == jobs_.end() - 1) break;
      count(*oldest, -1);
      missed.push_back(std::move(*oldest));
      jobs_.erase(oldest);
      ++connection->missed;
    }
    changed_.notify_all();
  }

  /// Returns whether all that was posted is done.
  bool wait_until(Clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    return changed_.wait_until(lock, deadline, [&] { return jobs_.empty() && !has_job_; });
  }

  bool is_full() const {
    const std::lock_guard lock(mutex_);
    return is_over(SinkJob::Kind::result, 2) || is_over(SinkJob::Kind::event, 2);
  }

  bool is_stuck() const {
    const std::lock_guard lock(mutex_);
    return Clock::now() > due_;
  }

  void rethrow_failure() {
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  /// What waits gets one more attempt. Then, with `finishes`, the sink is finished and destroyed.
  void close(bool finishes) {
    const std::lock_guard lock(mutex_);
    finishes_ = finishes;
    closing_ = true;
    changed_.notify_all();
  }

  /// Before a thread runs it, for the first time or again.
  void open() {
    const std::lock_guard lock(mutex_);
    finishes_ = true;
    closing_ = false;
    due_ = Clock::time_point::max();
  }

  /// Counts what is left as missed.
  void abandon() {
    std::deque<SinkJob> left;
    const std::lock_guard lock(mutex_);
    closing_ = true;
    left.swap(jobs_);
    connection->missed +=
        std::ranges::count_if(left, [](const SinkJob& job) { return job.kind != SinkJob::Kind::control; });
    if (std::exchange(is_counted_, false)) ++connection->missed;
    changed_.notify_all();
  }

  void run() {
    while (std::optional<SinkJob> job = take()) {
      const bool worked = attempt(*job);
      if (!worked && job->kind != SinkJob::Kind::control && put_back(*job)) continue;
      job.reset();
      const std::lock_guard lock(mutex_);
      if (std::exchange(is_counted_, false)) ++(worked ? connection->sent : connection->missed);
      has_job_ = false;
      due_ = Clock::time_point::max();
      changed_.notify_all();
    }
    if (!finishes_) return;
    attempt({.call = [](Sink& inner) { inner.finish({}); }});
    sink.reset();
  }

  SinkPtr sink;
  const std::shared_ptr<ConnectionState> connection;

 private:
  struct Load {
    std::size_t jobs = 0;
    std::size_t bytes = 0;
  };

  void count(const SinkJob& job, int sign) {
    Load& load = loads_.at(static_cast<std::size_t>(job.kind));
    load.jobs += sign;
    load.bytes += sign * job.bytes;
  }

  bool is_over(SinkJob::Kind kind, std::size_t margin = 1) const {
    const Load& load = loads_.at(static_cast<std::size_t>(kind));
    const std::size_t most = policy_.is_callback && kind == SinkJob::Kind::result ? 1 : most_jobs;
    return load.jobs * margin > most || load.bytes * margin > most_queued_bytes;
  }

  /// While nothing comes, the sink is still flushed now and then.
  std::optional<SinkJob> take() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, idle_pause, [&] { return closing_ || !jobs_.empty(); });
    due_ = Clock::now() + (closing_ && jobs_.empty() ? longest_finish : stuck_after);
    if (jobs_.empty()) return closing_ ? std::nullopt : std::optional(SinkJob{});
    count(jobs_.front(), -1);
    SinkJob job = std::move(jobs_.front());
    jobs_.pop_front();
    has_job_ = true;
    is_counted_ = job.kind != SinkJob::Kind::control;
    return job;
  }

  bool attempt(const SinkJob& job) {
    try {
      if (job.call) job.call(*sink);
      sink->flush();
      if (job.kind != SinkJob::Kind::control) connection->up();
      return true;
    } catch (const UsageError&) {
      note_failure();
    } catch (const std::exception& error) {
      policy_.is_callback ? note_failure() : connection->down(error.what());
    } catch (...) {
      note_failure();
    }
    return false;
  }

  void note_failure() {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
  }

  bool put_back(SinkJob& job) {
    std::unique_lock lock(mutex_);
    if (!policy_.retries || closing_) return false;
    count(job, 1);
    jobs_.push_front(std::move(job));
    has_job_ = is_counted_ = false;
    due_ = Clock::time_point::max();
    changed_.wait_for(lock, retry_pause, [&] { return closing_; });
    return true;
  }

  const SinkQueuePolicy policy_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<SinkJob> jobs_;
  std::array<Load, 3> loads_;                         // By kind.
  Clock::time_point due_ = Clock::time_point::max();  // While the thread is in the sink.
  bool has_job_ = false;
  bool is_counted_ = false;  // The job in hand has yet to be counted as sent or missed.
  bool closing_ = false;
  std::atomic<bool> finishes_ = true;
  std::exception_ptr failure_;
};

}  // namespace inferry::pipeline
