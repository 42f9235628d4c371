#include "pipeline/delivery.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/log.h"

namespace inferry::pipeline {
namespace {

/// The scheduler sees to it that what an unchanged frame repeats is of the frame that it was compared with.
void repeat_or_keep(Item& item, std::vector<Result>& last) {
  if (!item.unchanged) {
    last = item.results;
    for (Result& result : last) {
      result.picture = {};
      result.attachment.reset();
    }
    return;
  }
  item.results = last;
  for (Result& result : item.results) {
    item.stream->sign(item, result);
    result.time = item.input.time.value_or(item.input.picture.time);
    result.picture = item.input.picture;
    result.attachment = item.input.attachment;
    result.timing = {.read = item.read_seconds};
    result.state_reset = false;
    result.still = true;
  }
}

}  // namespace

Delivery::Delivery(OpenSinks sinks, const Liveness& liveness, Scheduler& scheduler, std::atomic<bool>& stop)
    : sinks_(std::move(sinks.all)),
      callbacks_(sinks.callbacks),
      liveness_(liveness),
      needs_snapshots_(std::ranges::any_of(sinks_, &Sink::needs_event_pictures)),
      scheduler_(scheduler),
      stop_(stop) {}

std::unique_lock<std::mutex> Delivery::take_turn(const Sink* sink) {
  if (sink != nullptr && sink == callbacks_) return {};
  const std::lock_guard waiting(line_);
  return std::unique_lock(turn_);
}

bool Delivery::add(const std::vector<StreamPtr>& streams) {
  if (streams.empty()) return true;
  const auto turn = take_turn();
  if (is_finishing_) return false;
  std::vector<std::pair<Sink*, const Stream*>> taken;
  try {
    for (const StreamPtr& stream : streams) {
      for (const SinkPtr& sink : sinks_) {
        if (sink.get() == callbacks_) continue;
        sink->add(*stream);
        taken.emplace_back(sink.get(), stream.get());
      }
    }
  } catch (const std::exception&) {
    for (const StreamPtr& stream : streams) stream->removed = stream->done = true;
    for (const auto& [sink, stream] : taken) sink->end(*stream);
    throw;
  }
  for (const StreamPtr& stream : streams) stream->has_entered = true;
  return true;
}

void Delivery::retune(Stream& stream, SetupPtr setup) {
  Events events;
  try {
    stream.adopt(std::move(setup), events);
  } catch (const Error& error) {
    return log::error("{}; it keeps the options that it had", error.what());
  }
  write_events(events, stream);
  if (stream.has_entered) call_sinks([&](Sink& sink) { sink.change(stream); });
}

void Delivery::note_failure(const std::exception_ptr& failure) {
  if (!failure_) failure_ = failure;
}

template <class Call>
void Delivery::call_sinks(Call&& call) {
  for (const SinkPtr& sink : sinks_) {
    try {
      const auto turn = take_turn(sink.get());
      call(*sink);
    } catch (...) {
      note_failure(std::current_exception());
      stop_ = true;
    }
  }
}

void Delivery::report(Item& item) {
  Stream& stream = *item.stream;
  const std::string& source = stream.source_of(item);
  const auto was_reset = [](const Result& result) { return result.state_reset; };
  if (std::ranges::any_of(item.results, was_reset) && !std::exchange(stream.has_reset, true)) {
    log::warning(
        "{}: input was missed before frame {}, so the model's state was reset; such results say state_reset",
        source, item.frame);
  }
  if (item.error.empty()) return;
  if (item.ends_run) {
    note_failure(std::make_exception_ptr(Error(item.error)));
    stop_ = true;
    return;
  }

  // A video that fails in one way says so once.
  const bool is_new = std::exchange(stream.last_error, item.error) != item.error || item.still || item.hung;
  const bool has_frames = item.readable && !item.still;
  if (!item.error.starts_with(source + ":") && !item.error.starts_with("stdin:")) {
    item.error = has_frames ? fmt::format("{}, frame {}: {}", source, item.frame, item.error)
                            : source + ": " + item.error;
  }
  if (is_new) log::error("{}", item.error);
  if (item.hung) call_sinks([&](Sink& sink) { sink.alert(stream, item.error); });
  if (item.hopeless && item.file.empty() && !stream.is_feed()) scheduler_.refuse(*stream.queue);
}

void Delivery::save_picture(PendingEvent& pending, const Stream& stream) {
  Event& event = pending.event;
  // Where the better picture cannot be saved, the first one stays.
  if (const auto first = event_files_.extract(event.id)) event.file = first.mapped();
  if (stop_ && !last_picture_) last_picture_ = Clock::now() + std::chrono::milliseconds(500);
  if (event.file.empty() || Clock::now() < last_picture_.value_or(Clock::time_point::max())) {
    call_sinks([&](Sink& sink) {
      if (fs::path file = sink.save_picture(pending, stream); !file.empty()) event.file = std::move(file);
    });
  }
  if (event.kind == Event::Kind::appeared && !event.file.empty()) event_files_[event.id] = event.file;
}

void Delivery::write_events(Events& events, const Stream& stream) {
  for (PendingEvent& event : events) {
    if (failure_) break;
    save_picture(event, stream);
    call_sinks([&](Sink& sink) {
      if (fs::path clip = sink.plan_clip(event, stream); !clip.empty()) event.event.clip = std::move(clip);
    });
    call_sinks([&](Sink& sink) { sink.write_event(event, stream); });
  }
}

void Delivery::lose_sight(Stream& stream, Clock::time_point moment) {
  // Only a camera's time goes on without pictures.
  const double later =
      stream.is_camera() ? std::chrono::duration<double>(moment - stream.last_analysed).count() : 0;
  Events events;
  stream.analytics.lose_sight(later, events);
  write_events(events, stream);
}

void Delivery::notice_outage(Stream& camera) {
  if (camera.analytics.empty()) return;
  // A camera whose video cannot be decoded has a heartbeat, but is offline.
  const bool is_offline = !camera.connection.status().online &&
                          camera.connection.seconds_unchanged() > camera.options().gone_after;
  if ((camera.heartbeat.is_silent() || is_offline) && scheduler_.is_idle(*camera.queue)) lose_sight(camera);
}

void Delivery::finish(const std::vector<StreamPtr>& streams, std::optional<Clock::time_point> stopped) {
  {
    const auto turn = take_turn();
    is_finishing_ = true;
  }
  deferred_.clear();
  last_picture_ = stopped ? *stopped + std::chrono::seconds(1) : Clock::time_point::max();
  for (const StreamPtr& stream : streams) lose_sight(*stream);
  call_sinks([](Sink& sink) { sink.flush(); });
  const RunEnd run_end{stopped};
  call_sinks([&](Sink& sink) { sink.wind_down(run_end); });
  call_sinks([&](Sink& sink) { sink.finish(run_end); });
}

bool Delivery::must_wait(const Item& item) {
  if (stop_ || item.stream->is_live() || !item.stream->has_entered) return false;
  // Whether sinks append or replace depends on whether the run is live.
  return liveness_.is_undecided() || std::ranges::any_of(sinks_, [&](const SinkPtr& sink) {
           const auto turn = take_turn(sink.get());
           return sink->is_full(*item.stream);
         });
}

void Delivery::write(Item& item) {
  // After a reload, the new analytics have not seen the frame that this would repeat.
  item.dropped |= failure_ != nullptr || (item.unchanged && item.stream->last_results.empty());
  if (item.dropped) return;
  report(item);
  Stream& stream = *item.stream;
  if (item.is_filtered) repeat_or_keep(item, stream.last_results);
  // An outage may have come and gone while the model was busy.
  const Clock::time_point resumed = stream.heartbeat.resumed();
  if (stream.is_camera() && stream.last_analysed < resumed && resumed <= item.arrived)
    lose_sight(stream, item.arrived);
  if (!item.results.empty()) {
    stream.last_analysed = item.arrived;
    if (stream.is_camera()) stream.last_result = Clock::now();
    stream.stalled = false;
  }
  Events events;
  stream.analytics.apply(item.results, item.still, needs_snapshots_, events, item.sights);
  const bool is_listed = !item.file.empty() && stream.plan.stills.empty();
  const Origin origin{stream, item.source, item.still, is_listed, item.arrived, item.results};
  for (const Result& result : item.results) call_sinks([&](Sink& sink) { sink.write(result, origin); });
  write_events(events, stream);
}

void Delivery::deliver(Items& items) {
  items.insert(items.begin(), std::make_move_iterator(deferred_.begin()),
               std::make_move_iterator(deferred_.end()));
  deferred_.clear();
  std::set<const Stream*> waiting;
  for (ItemPtr& item : items) {
    if (!waiting.contains(item->stream.get()) && !must_wait(*item)) {
      write(*item);
      continue;
    }
    waiting.insert(item->stream.get());
    if (!item->deferred) scheduler_.defer(*item);
    deferred_.push_back(std::move(item));
  }
  std::erase(items, nullptr);
  call_sinks([](Sink& sink) { sink.flush(); });
  for (const ItemPtr& item : items) {
    if (failure_ && item->error.empty()) item->error = "its result could not be written";
  }
  scheduler_.settle(items);
}

void Delivery::end(Stream& stream) {
  lose_sight(stream);
  call_sinks([&](Sink& sink) { sink.end(stream); });
}

}  // namespace inferry::pipeline
