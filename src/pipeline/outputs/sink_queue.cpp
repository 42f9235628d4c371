#include "pipeline/outputs/sink_queue.h"

#include <algorithm>
#include <utility>

#include "core/data/frame.h"
#include "core/error.h"
#include "core/log.h"
#include "pipeline/outputs/backlog.h"
#include "pipeline/outputs/result_bytes.h"
#include "pipeline/threads/run_thread.h"

namespace inferry::pipeline {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t attachment_bytes = Backlog::most_queued_bytes / 4;  // Its source may have only a few.

constexpr auto usual_patience = 100ms;
constexpr auto long_patience = 2s;  // For a callback, and for the picture that an event is to name.
constexpr auto time_after_stop = 1400ms;
constexpr auto least_time_to_finish = 300ms;

std::size_t bytes_of(const Result& result) {
  std::size_t bytes = bytes_of_findings(result) + (result.attachment ? attachment_bytes : 0);
  if (!result.picture.empty())
    bytes += std::size_t{2} * result.picture.size.width * result.picture.size.height;
  return bytes;
}

std::size_t bytes_of(const PendingEvent& event) {
  return bytes_of_findings(event.event.result) + (event.snapshot ? event.snapshot->bytes() : 0);
}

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
    post({SinkJob::Kind::result, call, bytes, origin.stream.is_live()});
  }

  fs::path save_picture(const PendingEvent& event, const StreamInfo& stream) override {
    if (is_direct()) return sink_.save_picture(event, stream);
    if (!saves_event_pictures()) return {};
    const auto saved = std::make_shared<std::promise<fs::path>>();
    std::future<fs::path> file = saved->get_future();
    const auto call = [event, kept = stream.share(), saved](Sink& sink) {
      saved->set_value(sink.save_picture(event, *kept));
    };
    backlog_->post({SinkJob::Kind::event, call, bytes_of(event), stream.is_live()});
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
    post({SinkJob::Kind::event, [copy, kept = stream.share()](Sink& sink) { sink.write_event(copy, *kept); },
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
      connection.down(
          fmt::format("it has taken nothing for {} s; check what reads it", Backlog::stuck_after.count()));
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

  void post(SinkJob job) {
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
