#include "pipeline/outputs/sink_queue.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <utility>

#include "core/data/frame.h"
#include "core/error.h"
#include "core/log.h"
#include "pipeline/outputs/result_bytes.h"
#include "pipeline/threads/run_thread.h"

namespace inferry::pipeline {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_jobs = 1000;  // Of each kind, like the next.
constexpr std::size_t most_queued_bytes = std::size_t{32} << 20U;
constexpr std::size_t attachment_bytes = most_queued_bytes / 4;  // Its source may have only a few.

constexpr auto usual_patience = 100ms;
constexpr auto long_patience = 2s;  // For a callback, and for the picture that an event is to name.
constexpr auto stuck_after = 5s;
constexpr auto longest_finish = 60s;
constexpr auto retry_pause = 500ms;
constexpr auto idle_pause = 200ms;
constexpr auto time_after_stop = 1400ms;
constexpr auto least_time_to_finish = 300ms;

struct Job {
  enum class Kind { result, event, control };

  Kind kind = Kind::control;
  std::function<void(Sink&)> call{};
  std::size_t bytes = 0;
  bool may_be_missed = false;
};

std::size_t bytes_of(const Result& result) {
  std::size_t bytes = bytes_of_findings(result) + (result.attachment ? attachment_bytes : 0);
  if (!result.picture.empty())
    bytes += std::size_t{2} * result.picture.size.width * result.picture.size.height;
  return bytes;
}

std::size_t bytes_of(const PendingEvent& event) {
  return bytes_of_findings(event.event.result) + (event.snapshot ? event.snapshot->bytes() : 0);
}

/// The sink, its queue and what its thread does. The thread shares it, so that it can be left behind.
class Backlog {
 public:
  Backlog(SinkPtr inner, std::shared_ptr<ConnectionState> own, const SinkQueuePolicy& policy)
      : sink(std::move(inner)), connection(std::move(own)), policy_(policy) {}

  void post(Job job) {
    std::vector<Job> missed;  // Letting go of a result runs plugins' code.
    const std::lock_guard lock(mutex_);
    const Job::Kind kind = job.kind;
    count(job, 1);
    jobs_.push_back(std::move(job));
    const auto is_spare = [&](const Job& each) { return each.kind == kind && each.may_be_missed; };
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
    return is_over(Job::Kind::result, 2) || is_over(Job::Kind::event, 2);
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
    std::deque<Job> left;
    const std::lock_guard lock(mutex_);
    closing_ = true;
    left.swap(jobs_);
    connection->missed +=
        std::ranges::count_if(left, [](const Job& job) { return job.kind != Job::Kind::control; });
    if (std::exchange(is_counted_, false)) ++connection->missed;
    changed_.notify_all();
  }

  void run() {
    while (std::optional<Job> job = take()) {
      const bool worked = attempt(*job);
      if (!worked && job->kind != Job::Kind::control && put_back(*job)) continue;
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

  void count(const Job& job, int sign) {
    Load& load = loads_.at(static_cast<std::size_t>(job.kind));
    load.jobs += sign;
    load.bytes += sign * job.bytes;
  }

  bool is_over(Job::Kind kind, std::size_t margin = 1) const {
    const Load& load = loads_.at(static_cast<std::size_t>(kind));
    const std::size_t most = policy_.is_callback && kind == Job::Kind::result ? 1 : most_jobs;
    return load.jobs * margin > most || load.bytes * margin > most_queued_bytes;
  }

  /// While nothing comes, the sink is still flushed now and then.
  std::optional<Job> take() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, idle_pause, [&] { return closing_ || !jobs_.empty(); });
    due_ = Clock::now() + (closing_ && jobs_.empty() ? longest_finish : stuck_after);
    if (jobs_.empty()) return closing_ ? std::nullopt : std::optional(Job{});
    count(jobs_.front(), -1);
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    has_job_ = true;
    is_counted_ = job.kind != Job::Kind::control;
    return job;
  }

  bool attempt(const Job& job) {
    try {
      if (job.call) job.call(*sink);
      sink->flush();
      if (job.kind != Job::Kind::control) connection->up();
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

  bool put_back(Job& job) {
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
  std::deque<Job> jobs_;
  std::array<Load, 3> loads_;                         // By kind.
  Clock::time_point due_ = Clock::time_point::max();  // While the thread is in the sink.
  bool has_job_ = false;
  bool is_counted_ = false;  // The job in hand has yet to be counted as sent or missed.
  bool closing_ = false;
  std::atomic<bool> finishes_ = true;
  std::exception_ptr failure_;
};

class SinkQueue : public Sink {
 public:
  SinkQueue(SinkPtr sink, std::string name, const SinkQueuePolicy& policy, const SinkContext& context)
      : sink_(*sink),
        policy_(policy),
        context_(context),
        backlog_(std::make_shared<Backlog>(
            std::move(sink), context.add_connection(std::move(name), ConnectionState::local), policy)) {}
  ~SinkQueue() override {
    if (!thread_) return;
    backlog_->abandon();
    if (thread_->end_by(policy_.is_callback ? Clock::time_point::max() : Clock::now() + 20ms)) return;
    log::warning("{} does not return, and is left behind", backlog_->connection->name());
    context_.on_abandoned_thread();
  }

  bool takes_events() const override { return sink_.takes_events(); }
  bool saves_event_pictures() const override { return sink_.saves_event_pictures(); }
  bool needs_event_pictures() const override { return sink_.needs_event_pictures(); }
  bool is_full(const StreamInfo& stream) const override {
    return thread_ ? backlog_->is_full() : sink_.is_full(stream);
  }

  void begin() override { sink_.begin(); }

  /// It does not queue, since its caller needs the answer. A sink that keeps up has heard of all earlier
  /// ends.
  void add(const StreamInfo& stream) override {
    if (!is_direct() && !is_behind_) is_behind_ = !wait(usual_patience);
    sink_.add(stream);
  }

  void change(const StreamInfo& stream) override {
    if (is_direct()) return sink_.change(stream);
    backlog_->post({.call = [kept = stream.share()](Sink& sink) { sink.change(*kept); }});
  }

  fs::path plan_clip(const PendingEvent& event, const StreamInfo& stream) override {
    return sink_.plan_clip(event, stream);
  }

  void write(const Result& result, const Origin& origin) override {
    if (is_direct()) return sink_.write(result, origin);
    if (!sink_.takes_result(result, origin.stream)) return;
    Result copy = result;
    if (!policy_.keeps_pictures) {
      copy.picture = {};
      copy.attachment.reset();
      drop_map_pixels(copy);
    } else if (is_behind_ && !copy.picture.empty() && (origin.stream.is_feed() || result.attachment)) {
      copy.picture = copy_frame(copy.picture);  // Its source may be waiting to have the memory back.
    }
    const std::size_t bytes = bytes_of(copy);
    const auto call = [copy = std::move(copy), origin, kept = origin.stream.share()](Sink& sink) {
      Origin alone = origin;
      alone.results = {&copy, 1};
      sink.write(copy, alone);
    };
    post({Job::Kind::result, call, bytes, origin.stream.is_live()});
  }

  fs::path save_picture(const PendingEvent& event, const StreamInfo& stream) override {
    if (is_direct()) return sink_.save_picture(event, stream);
    if (!saves_event_pictures()) return {};
    const auto saved = std::make_shared<std::promise<fs::path>>();
    std::future<fs::path> file = saved->get_future();
    const auto call = [event, kept = stream.share(), saved](Sink& sink) {
      saved->set_value(sink.save_picture(event, *kept));
    };
    backlog_->post({Job::Kind::event, call, bytes_of(event), stream.is_live()});
    // One that is only slow is still waited for, or the event could not name its picture.
    if (!is_late_) is_late_ = !wait(long_patience);
    return file.wait_for(0s) == std::future_status::ready ? file.get() : fs::path();
  }

  void write_event(const PendingEvent& event, const StreamInfo& stream) override {
    if (is_direct()) return sink_.write_event(event, stream);
    if (!takes_events()) return;
    PendingEvent copy = event;
    if (!policy_.keeps_pictures) {
      copy.snapshot.reset();
      drop_map_pixels(copy.event.result);
    }
    post({Job::Kind::event, [copy, kept = stream.share()](Sink& sink) { sink.write_event(copy, *kept); },
          bytes_of(copy), stream.is_live()});
  }

  void alert(const StreamInfo& stream, const std::string& error) override {
    if (is_direct()) return sink_.alert(stream, error);
    backlog_->post({.call = [kept = stream.share(), error](Sink& sink) { sink.alert(*kept, error); }});
  }

  void flush() override {
    if (is_direct()) return sink_.flush();
    backlog_->rethrow_failure();
    if (backlog_->wait_until({})) is_behind_ = is_late_ = false;
    ConnectionState& connection = *backlog_->connection;
    if (backlog_->is_stuck() && connection.status().online) {
      connection.down(fmt::format("it has taken nothing for {} s; check what reads it", stuck_after.count()));
    } else if (connection.missed > 0 && connection.status().failures == 0 &&
               !std::exchange(has_warned_, true)) {
      log::warning("{}: it is slower than the live sources, and misses some results; lower their --fps",
                   connection.name());
    }
  }

  void end(const StreamInfo& stream) override {
    if (is_direct()) return sink_.end(stream);
    backlog_->post({.call = [kept = stream.share()](Sink& sink) { sink.end(*kept); }});
  }

  void wind_down(const RunEnd& end) override { is_direct() ? sink_.wind_down(end) : backlog_->close(true); }

  void finish(const RunEnd& end) override {
    if (!thread_) return sink_.finish(end);
    const Clock::time_point deadline =
        end.stopped ? std::max(*end.stopped + time_after_stop, end.at + least_time_to_finish)
                    : Clock::time_point::max();
    // A run that ends by itself waits for as long as the sink makes progress.
    while (!thread_->has_ended_by(Clock::now() + 10ms)) {
      if (Clock::now() > deadline || (backlog_->is_stuck() && !policy_.is_callback)) break;
    }
    backlog_->abandon();
    backlog_->rethrow_failure();
  }

 private:
  /// The thread ends if all cameras turn out to be recordings.
  bool is_direct() {
    if (context_.liveness.is_live()) {
      if (thread_) return false;
      backlog_->open();
      thread_.emplace(context_.run.lock(), [backlog = backlog_] { backlog->run(); });
    } else if (thread_) {
      backlog_->close(false);
      std::exchange(thread_, std::nullopt)->end_by(Clock::time_point::max());
    }
    return !thread_;
  }

  bool wait(Clock::duration patience) {
    return backlog_->wait_until(Clock::now() +
                                (context_.stop ? std::min<Clock::duration>(patience, 300ms) : patience));
  }

  void post(Job job) {
    backlog_->post(std::move(job));
    if (!is_behind_)
      is_behind_ = !wait(policy_.is_callback ? long_patience : Clock::duration(usual_patience));
    backlog_->rethrow_failure();
  }

  Sink& sink_;  // The backlog's.
  const SinkQueuePolicy policy_;
  const SinkContext& context_;
  const std::shared_ptr<Backlog> backlog_;
  std::optional<RunThread> thread_;
  bool is_behind_ = false;
  bool is_late_ = false;
  bool has_warned_ = false;
};

}  // namespace

SinkPtr behind_queue(SinkPtr sink, std::string name, const SinkQueuePolicy& policy,
                     const SinkContext& context) {
  return std::make_unique<SinkQueue>(std::move(sink), std::move(name), policy, context);
}

}  // namespace inferry::pipeline
