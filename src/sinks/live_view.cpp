// The page, pictures, metrics and health that --serve asks for.
#include <algorithm>
#include <deque>
#include <utility>

#include "core/log.h"
#include "core/text.h"
#include "server/web_server.h"
#include "sinks/common/preview.h"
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
        server_(ListenAddress(sink.text, context.options.token),
                [this](std::string_view path) { return answer(path); }) {
    for (const StreamInfo* stream : context.streams) {
      first_views_[stream] = views_.size();
      views_.resize(views_.size() + stream->plan.names.size(), {stream});
      // A counter that starts at 1 hides its first step.
      for (const std::string& label : stream->labels) view_of(*stream).readings.appearances[label] = 0;
    }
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
    const std::lock_guard lock(mutex_);
    if (event.kind == Event::Kind::appeared)
      ++view_of(stream).readings.appearances[event.result.detections.at(0).label];
  }

  void end(const StreamInfo& stream) override {
    const std::lock_guard lock(mutex_);
    for (std::size_t source = 0; source < stream.plan.names.size(); ++source) {
      view_of(stream, source).latest.reset();  // A run may have thousands of files.
      view_of(stream, source).jpeg.clear();
    }
  }

 private:
  struct View {
    const StreamInfo* stream = nullptr;
    Readings readings{};
    RateMeter meter{};
    std::shared_ptr<const Result> latest{};
    std::string jpeg{};  ///< Of `latest`, once somebody has asked for it.
  };

  View& view_of(const StreamInfo& stream, std::size_t source = 0) {
    return views_[first_views_.at(&stream) + source];
  }

  Report report() {
    Stats stats = stats_();
    name_apart(stats.sources, &SourceStats::source);
    Report made{.sinks = std::move(stats.sinks), .hung_workers = stats.hung_workers};
    const std::lock_guard lock(mutex_);
    constexpr double seconds_degraded = 60;  // Long enough for a monitor to see it.
    if (seconds_since(last_hang_.first) < seconds_degraded) made.error = last_hang_.second;
    for (std::size_t i = 0; i < views_.size(); ++i) {
      const std::string_view state = views_[i].stream->state();
      made.sources.push_back(
          {stats.sources[i], state, state == "online" ? views_[i].meter.rate() : 0, views_[i].readings});
    }
    return made;
  }

  /// Only this encodes, so nothing is encoded while nobody watches, and no picture twice for a crowd.
  Reply picture(View& view) {
    std::unique_lock lock(mutex_);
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

  Reply answer(std::string_view path) {
    constexpr std::string_view pictures = "/pictures/";
    if (path == "/") return {.type = "text/html; charset=utf-8", .body = std::string(live_page)};
    if (path == "/metrics")
      return {.type = "text/plain; version=0.0.4; charset=utf-8", .body = report().to_metrics()};
    if (path == "/healthz" || path == "/status") {
      const Report now = report();
      return {path == "/healthz" && now.health() == "down" ? 503U : 200U, "application/json", now.to_json()};
    }
    if (path.starts_with(pictures) && path.ends_with(".jpg")) {
      const auto index =
          parse_number<std::size_t>(path.substr(pictures.size(), path.size() - pictures.size() - 4));
      if (index && *index < views_.size()) return picture(views_[*index]);
    }
    return {.status = 404, .body = "There are /, /metrics and /healthz.\n"};
  }

  const std::function<Stats()> stats_;
  std::mutex mutex_;
  std::deque<View> views_;  // In the order of the run's counters.
  std::map<const StreamInfo*, std::size_t> first_views_;
  std::pair<Clock::time_point, std::string> last_hang_;
  WebServer server_;  // Last, so that it stops first.
};

}  // namespace

SinkFactory live_view_sink() {
  return {.from_options = [](const PipelineOptions& options) { return options.serve; },
          .check = [](const Location& sink,
                      const SinkContext& context) { ListenAddress(sink.text, context.options.token); },
          .open = make_sink<LiveView>,
          .queue = std::nullopt};
}

}  // namespace inferry::pipeline
