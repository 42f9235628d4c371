// The page, pictures, metrics and health that --serve asks for.
#include <algorithm>
#include <utility>

#include "core/log.h"
#include "core/text.h"
#include "server/server.h"
#include "sinks/common/preview.h"
#include "sinks/live_view/page.h"
#include "sinks/live_view/recent_events.h"
#include "sinks/live_view/report.h"

namespace inferry::pipeline {
namespace {

/// Results a second, over the last few seconds.
class RateMeter {
 public:
  void tick() {
    const double elapsed = seconds_since(start_);
    ++count_;
    if (elapsed < window) return;
    rate_ = std::exchange(count_, 0) / elapsed;
    start_ = Clock::now();
  }

  double rate() const {
    const double elapsed = seconds_since(start_);
    return elapsed > 2 * window ? std::min(rate_, (count_ + 1) / elapsed) : rate_;
  }

 private:
  static constexpr double window = 2;
  Clock::time_point start_ = Clock::now();
  double count_ = 0;
  double rate_ = 0;
};

class LiveView : public Sink {
 public:
  LiveView(const Location& sink, const SinkContext& context)
      : stats_(context.stats),
        needs_sources_(!context.options.until_stopped && !context.options.reload && !context.streams.empty()),
        server_(sink, context, [this](std::string_view path) { return answer(path); }) {
    for (const StreamInfo* stream : context.streams) LiveView::add(*stream);
  }

  bool needs_event_pictures() const override { return true; }

  /// One that takes the place of a source that has left goes on with its readings.
  void add(const StreamInfo& stream) override {
    server_.add(stream);
    const std::lock_guard lock(mutex_);
    for (std::size_t source = 0; source < stream.plan.names.size(); ++source) {
      view_of(stream, source).stream = stream.share();
      view_of(stream, source).is_removed = false;
    }
    // A counter that starts at 1 hides its first step.
    for (const std::string& label : stream.labels) view_of(stream).readings.appearances.try_emplace(label, 0);
  }

  /// An earlier answer would lack the sinks that open after this one.
  void begin() override {
    server_.start();
    log::info("the live view is at {}{}", server_.url(), server_.needs_token() ? "?token=TOKEN" : "");
  }

  void write(const Result& result, const Origin& origin) override {
    if (&result != &origin.results.back()) return;
    std::optional<Result> overlay = overlay_of(result, origin);
    const std::lock_guard lock(mutex_);
    View& view = view_of(origin.stream, origin.source);
    view.meter.tick();
    const auto latency = [](const Result& each) { return each.timing.latency; };
    view.readings.inference.add(latency(*std::ranges::max_element(origin.results, {}, latency)));
    view.readings.age.add(seconds_since(origin.arrived));
    if (!overlay) return;
    ++view.readings.pictures;
    view.latest = std::make_shared<const Result>(std::move(*overlay));
    view.jpeg.clear();
  }

  void alert(const StreamInfo& stream, const std::string& error) override {
    const std::lock_guard lock(mutex_);
    ++view_of(stream).readings.hung;
    last_hang_ = {Clock::now(), error};
  }

  void write_event(const PendingEvent& pending, const StreamInfo& stream) override {
    const Event& event = pending.event;
    events_.add(pending);
    const std::lock_guard lock(mutex_);
    if (event.kind == Event::Kind::appeared)
      ++view_of(stream).readings.appearances[event.result.detections.at(0).label];
  }

  void end(const StreamInfo& stream) override {
    const std::lock_guard lock(mutex_);
    for (std::size_t source = 0; source < stream.plan.names.size(); ++source) {
      View& view = view_of(stream, source);
      view.stream.reset();
      view.is_removed = stream.removed;
      view.latest.reset();  // A run may have thousands of files.
      view.jpeg = std::string();
    }
  }

 private:
  struct View {
    std::shared_ptr<const StreamInfo> stream{};  ///< Null once it has ended.
    bool is_removed = false;
    Readings readings{};
    RateMeter meter{};
    std::shared_ptr<const Result> latest{};
    std::string jpeg{};  ///< Of `latest`, once somebody has asked for it.
  };

  View& view_of(const StreamInfo& stream, std::size_t source = 0) { return views_[stream.place + source]; }

  Report report() {
    Stats stats = stats_();
    Report made{.sinks = std::move(stats.sinks),
                .hung_workers = stats.hung_workers,
                .needs_sources = needs_sources_,
                .models = server_.model_names()};
    const std::lock_guard lock(mutex_);
    constexpr double seconds_degraded = 60;  // Long enough for a monitor to see it.
    if (seconds_since(last_hang_.first) < seconds_degraded) made.error = last_hang_.second;
    for (const auto& [place, view] : views_) {
      if (view.is_removed || place >= stats.sources.size()) continue;
      const std::string_view state = view.stream ? view.stream->state() : "ended";
      made.sources.push_back({std::move(stats.sources[place]), state,
                              state == "online" ? view.meter.rate() : 0, view.readings, place});
    }
    name_apart(made.sources, [](SourceReport& source) -> std::string& { return source.stats.source; });
    return made;
  }

  /// Only this encodes, so nothing is encoded while nobody watches, and no picture twice for a crowd.
  server::Reply picture(std::optional<std::size_t> place) {
    std::unique_lock lock(mutex_);
    if (!place || !views_.contains(*place)) return {.status = 404, .body = "There is no such source.\n"};
    View& view = views_[*place];
    if (!view.jpeg.empty()) return {.type = "image/jpeg", .body = view.jpeg};
    const std::shared_ptr<const Result> latest = view.latest;
    if (!latest) return {.status = 404, .body = "This source has no picture.\n"};
    lock.unlock();
    std::string jpeg = preview_jpeg(*latest);
    lock.lock();
    ++view.readings.encoded;
    if (view.latest == latest) view.jpeg = jpeg;
    return {.type = "image/jpeg", .body = std::move(jpeg)};
  }

  server::Reply answer(std::string_view path) {
    constexpr std::string_view pictures = "/pictures/";
    if (path == "/") return {.type = "text/html; charset=utf-8", .body = live_page()};
    if (path == "/metrics")
      return {.type = "text/plain; version=0.0.4; charset=utf-8",
              .body = report().to_metrics() + server_.metrics()};
    if (path == "/healthz" || path == "/status") {
      const Report now = report();
      return {path == "/healthz" && now.health() == "down" ? 503U : 200U, "application/json", now.to_json()};
    }
    if (path.starts_with(pictures) && path.ends_with(".jpg"))
      return picture(
          parse_number<std::size_t>(path.substr(pictures.size(), path.size() - pictures.size() - 4)));
    if (path == "/events" || path.starts_with("/events/")) return events_.answer(path);
    return {.status = 404, .body = "There are /, /metrics, /healthz, and what /openapi.json describes.\n"};
  }

  const std::function<Stats()> stats_;
  const bool needs_sources_;
  RecentEvents events_;
  std::mutex mutex_;
  std::map<std::size_t, View> views_;  // By their places among the run's counters. None is ever erased.
  std::pair<Clock::time_point, std::string> last_hang_;
  server::Server server_;  // Last, so that it stops first.
};

}  // namespace

SinkFactory live_view_sink() {
  return {.from_options = [](const PipelineOptions& options) { return options.serve; },
          .check = server::Server::check,
          .open = make_sink<LiveView>,
          .queue = std::nullopt,
          .reserve = server::Server::reserve};
}

}  // namespace inferry::pipeline
