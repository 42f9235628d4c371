#pragma once

#include "pipeline/outputs/sink_set.h"
#include "pipeline/stream.h"

namespace inferry::pipeline {

/// The last leg, on the dispatcher's thread: results go through their source's analytics to the sinks, and
/// failures to the log. A failure that a sink throws stops the run.
class Delivery {
 public:
  Delivery(OpenSinks sinks, const Liveness& liveness, Scheduler& scheduler, std::atomic<bool>& stop);

  /// Tells the sinks of all these streams, or throws what one of them refuses with. Unlike the rest, any
  /// thread may call it. False once the sinks are being finished.
  bool add(const std::vector<StreamPtr>& streams);
  void retune(Stream& stream, SetupPtr setup);

  /// Settles the items, but for those of files that a sink has no room for. They go with a later call.
  void deliver(Items& items);
  bool has_deferred() const { return !deferred_.empty(); }

  /// No further item will come from that stream.
  void end(Stream& stream);

  /// Where no picture comes, none can show that an object has gone. So this is called now and then.
  void notice_outage(Stream& camera);

  /// After a stop, it waits only briefly for any sink.
  void finish(const std::vector<StreamPtr>& streams, std::optional<Clock::time_point> stopped);
  void close() { sinks_.clear(); }

  /// The first failure is the run's; nothing is written after it.
  void note_failure(const std::exception_ptr& failure);
  std::exception_ptr failure() const { return failure_; }

 private:
  template <class Call>
  void call_sinks(Call&& call);

  /// Keeps `add` out while the dispatcher is in a sink. The application's callbacks take no turn, since they
  /// may add a source themselves, or wait for a thread that does.
  std::unique_lock<std::mutex> take_turn(const Sink* sink = nullptr);

  bool must_wait(const Item& item);
  void write(Item& item);
  void report(Item& item);
  void save_picture(PendingEvent& pending, const Stream& stream);
  void write_events(Events& events, const Stream& stream);
  void lose_sight(Stream& stream, Clock::time_point moment = Clock::now());

  std::vector<SinkPtr> sinks_;
  const Sink* const callbacks_;
  const Liveness& liveness_;
  const bool needs_snapshots_;
  Scheduler& scheduler_;
  std::atomic<bool>& stop_;
  std::mutex line_;  // Whoever waits for the next holds it, so that a busy dispatcher cannot go first again.
  std::mutex turn_;
  bool is_finishing_ = false;  // Under the turn.
  Items deferred_;
  std::map<std::string, fs::path> event_files_;    // Of the objects that are there, by their events' id.
  std::optional<Clock::time_point> last_picture_;  // After a stop, when there is no time to save another.
  std::exception_ptr failure_;
};

}  // namespace inferry::pipeline
