#pragma once

#include <span>

#include "core/threads/cpu_gate.h"
#include "pipeline/outputs/output_guard.h"
#include "pipeline/stages/analytic.h"
#include "pipeline/stages/location.h"
#include "pipeline/stages/model_slot.h"

namespace inferry::pipeline {

/// The input that a result is of.
struct Origin {
  const StreamInfo& stream;
  std::size_t source = 0;  ///< Which of the stream's names it is counted under.
  bool still = false;      ///< It stands alone, and is no frame of a video.
  bool is_listed = false;  ///< Its file was named by a piped list.
  Clock::time_point arrived{};
  std::span<const Result> results{};  ///< Of all its models; but behind a queue, only the one in hand.
};

struct RunEnd {
  std::optional<Clock::time_point> stopped{};  ///< If it was, every sink must end soon after.
  Clock::time_point at = Clock::now();
};

/// Where results go. One thread calls it at a time. An exception ends the run, unless a queue is before it.
class Sink {
 public:
  virtual ~Sink() = default;

  // Any thread may ask these.
  virtual bool takes_result(const Result& /*result*/, const StreamInfo& /*stream*/) const { return true; }
  virtual bool takes_events() const { return true; }
  virtual bool saves_event_pictures() const { return false; }
  virtual bool needs_event_pictures() const { return saves_event_pictures(); }

  /// Whether the next result of a file must wait. It is not asked for live sources.
  virtual bool is_full(const StreamInfo& /*stream*/) const { return false; }

  /// All sinks of the run are open.
  virtual void begin() {}

  /// A stream joins the run after `begin`, and has not been read yet. It throws `UsageError` to refuse that,
  /// and the sinks that took it then hear of its `end`. Behind a queue, another call may be under way.
  virtual void add(const StreamInfo& /*stream*/) {}

  /// A reload has given the stream other `options()`, such as lines and zones; never other `events` or
  /// `blur`.
  virtual void change(const StreamInfo& /*stream*/) {}

  virtual void write(const Result& result, const Origin& origin) = 0;

  /// Every sink may save an event's picture, before any is told of the event. Returns the file, if it did.
  virtual fs::path save_picture(const PendingEvent& /*event*/, const StreamInfo& /*stream*/) { return {}; }

  /// Likewise, the file that is to hold the video around it. It is asked on the dispatcher's thread.
  virtual fs::path plan_clip(const PendingEvent& /*event*/, const StreamInfo& /*stream*/) { return {}; }
  virtual void write_event(const PendingEvent& /*event*/, const StreamInfo& /*stream*/) {}

  /// A worker has hung on an input of that stream.
  virtual void alert(const StreamInfo& /*stream*/, const std::string& /*error*/) {}

  /// No further result is ready just now. It is called often, also while none comes.
  virtual void flush() {}

  /// No further result will come from that stream. One that came by `add` is destroyed afterwards.
  virtual void end(const StreamInfo& /*stream*/) {}

  /// The run is over. All sinks hear that before any must finish.
  virtual void wind_down(const RunEnd& /*end*/) {}
  virtual void finish(const RunEnd& /*end*/) {}
};

using SinkPtr = std::unique_ptr<Sink>;

/// Hands the run a request, as `Pipeline::submit` does. What it returns withdraws one that still waits.
using Submit = std::function<std::function<void()>(Request, OnReply)>;

/// What sinks may know of the run. It outlives them, but not a thread that they leave behind without `run`.
struct SinkContext {
  const PipelineOptions& options;
  const Models& models;
  const Streams& streams;
  const Liveness& liveness;
  OutputGuard& guard;
  const std::atomic<bool>& stop;
  CpuGate* gate = nullptr;
  std::function<Stats()> stats{};
  std::function<void()> on_abandoned_thread{};

  // Once the sinks are being opened. A connection that is added shows in the run's counters.
  std::weak_ptr<void> run{};
  std::function<std::shared_ptr<ConnectionState>(std::string, ConnectionState::Kind)> add_connection{};
  unsigned instance = 0;  ///< How many sinks with this one's prefix came before it.
  Submit submit{};
  std::shared_ptr<std::atomic<int>> unsent_replies{};  ///< Results on their way to callers are still open.
  std::shared_ptr<void> reserved{};                    ///< What this sink's factory has reserved.
};

struct SinkQueuePolicy {
  bool keeps_pictures = true;

  /// What has failed is written again, and not missed. The sink must have undone the failed attempt.
  bool retries = false;

  /// The sink is the application's own code. Its failure ends the run, it gets the newest result where it
  /// cannot have all, and it is never left behind.
  bool is_callback = false;
};

/// A file sinks/NAME.cpp defines `SinkFactory NAME_sink()`.
struct SinkFactory {
  Rank rank = Rank::other;
  std::string_view forms{};  ///< What it accepts, for the message about an output that none does.
  bool (*accepts)(const Location&, const Models&) = [](const Location&, const Models&) { return false; };

  /// The location, if an option of the run asks for this sink; else empty.
  std::string (*from_options)(const PipelineOptions&) = [](const PipelineOptions&) { return std::string(); };

  /// Throws `UsageError` for what can never work, and names its files to the guard. It opens nothing: a run
  /// that cannot start must leave old results alone.
  void (*check)(const Location&, const SinkContext&);
  SinkPtr (*open)(const Location&, const SinkContext&);

  /// In a live run a queue and a thread are put before it. A sink that never waits needs none.
  std::optional<SinkQueuePolicy> queue = SinkQueuePolicy{};
  bool only_draws = false;  ///< Results go nowhere but into its pictures.

  /// If set, it is called after all checks and before the models are compiled, as to listen on a port.
  std::shared_ptr<void> (*reserve)(const Location&, const SinkContext&) = nullptr;
};

template <class Made>
SinkPtr make_sink(const Location& location, const SinkContext& context) {
  return std::make_unique<Made>(location, context);
}

/// Adds "-2", "-3" and so on to names that came before.
template <class Entry, class Name = std::identity>
void name_apart(std::vector<Entry>& entries, Name name_of = {}) {
  std::set<std::string> taken;
  std::map<std::string, int> last_number;
  for (Entry& entry : entries) {
    std::string& name = std::invoke(name_of, entry);
    const std::string base = name;
    int& number = last_number.try_emplace(base, 1).first->second;
    while (!taken.insert(name).second) name = base + "-" + std::to_string(++number);
  }
}

}  // namespace inferry::pipeline
