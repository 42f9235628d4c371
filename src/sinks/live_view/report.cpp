#include "sinks/live_view/report.h"

#include <algorithm>

#include "pipeline/outputs/json.h"

namespace inferry::pipeline {
namespace {

using server::metric_label;

std::string error_of(const Connection& connection) { return connection.online ? "" : connection.error; }

void add_count_metrics(const std::vector<SourceReport>& sources, server::Metrics& metrics) {
  const auto labels_of = [](const SourceReport& source, const char* kind, const std::string& name) {
    return metric_label("source", source.stats.source) + "," + metric_label(kind, name);
  };
  metrics.start("objects_total", "counter", "Objects that have appeared.");
  for (const SourceReport& source : sources) {
    for (const auto& [name, count] : source.readings.appearances)
      metrics.add(labels_of(source, "label", name), count);
  }
  metrics.start("line_crossings_total", "counter", "Objects that have crossed the line.");
  for (const SourceReport& source : sources) {
    for (const auto& [name, counts] : source.stats.lines) {
      metrics.add(labels_of(source, "line", name) + "," + metric_label("direction", "in"), counts.in);
      metrics.add(labels_of(source, "line", name) + "," + metric_label("direction", "out"), counts.out);
    }
  }
  metrics.start("zone_entries_total", "counter", "Objects that have entered the zone.");
  for (const SourceReport& source : sources) {
    for (const auto& [name, counts] : source.stats.zones)
      metrics.add(labels_of(source, "zone", name), counts.entered);
  }
  metrics.start("zone_occupancy", "gauge", "Objects that are in the zone.");
  for (const SourceReport& source : sources) {
    for (const auto& [name, counts] : source.stats.zones)
      metrics.add(labels_of(source, "zone", name), counts.now);
  }
}

}  // namespace

std::string_view Report::health() const {
  const auto count = [&](std::string_view state) {
    return std::ranges::count(sources, state, &SourceReport::state);
  };
  const auto is_away = [](const SinkStats& sink) { return !error_of(sink.connection).empty(); };
  if (count("online") == 0 && (needs_sources || count("ended") < std::ssize(sources))) return "down";
  return count("online") + count("ended") < std::ssize(sources) || std::ranges::any_of(sinks, is_away) ||
                 !error.empty()
             ? "degraded"
             : "ok";
}

std::string Report::to_json() const {
  Json json{{"status", health()}, {"hung_workers", hung_workers}, {"error", error},
            {"models", models},   {"sources", Json::array()},     {"sinks", Json::array()}};
  for (const SourceReport& source : sources) {
    const SourceStats& stats = source.stats;
    const std::string away = stats.connection ? error_of(*stats.connection) : "";
    json["sources"].push_back({{"source", stats.source},
                               {"state", source.state},
                               {"fps", rounded(source.rate, 2)},
                               {"pictures", source.readings.pictures},
                               {"dropped", stats.dropped},
                               {"sampled", stats.sampled},
                               {"still", stats.still},
                               {"place", source.place},
                               {"decoder", stats.decoder},
                               {"error", away.empty() && source.state != "online" ? stats.error : away}});
    add_counts(stats, json["sources"].back());
  }
  for (const SinkStats& sink : sinks) {
    const Connection& connection = sink.connection;
    const char* state = connection.online ? "online" : connection.failures > 0 ? "offline" : "connecting";
    json["sinks"].push_back({{"sink", sink.sink},
                             {"state", state},
                             {"sent", sink.sent},
                             {"missed", sink.missed},
                             {"error", error_of(connection)}});
  }
  return json_line(std::move(json)) + "\n";
}

std::string Report::to_metrics() const {
  server::Metrics metrics;
  const auto of_sources = [&](const char* name, const char* type, const char* help, auto&& value_of) {
    metrics.start(name, type, help);
    for (const SourceReport& source : sources)
      metrics.add(metric_label("source", source.stats.source), value_of(source));
  };
  const auto of_sinks = [&](const char* name, const char* type, const char* help, auto&& value_of) {
    metrics.start(name, type, help);
    for (const SinkStats& sink : sinks) metrics.add(metric_label("sink", sink.sink), value_of(sink));
  };
  using OfSource = const SourceReport&;
  of_sources("frames_read_total", "counter", "Inputs that came.", [](OfSource s) { return s.stats.read; });
  of_sources("frames_processed_total", "counter", "Inputs that gave a result.",
             [](OfSource s) { return s.stats.processed; });
  of_sources("frames_dropped_total", "counter", "Inputs that were passed over.",
             [](OfSource s) { return s.stats.dropped; });
  of_sources("frames_sampled_total", "counter", "Dropped inputs that fps left out.",
             [](OfSource s) { return s.stats.sampled; });
  of_sources("frames_still_total", "counter", "Processed inputs for which the model was skipped.",
             [](OfSource s) { return s.stats.still; });
  of_sources("frames_failed_total", "counter", "Inputs that failed.",
             [](OfSource s) { return s.stats.failed; });
  of_sources("source_up", "gauge", "Whether the source gives results.",
             [](OfSource s) { return s.state == "online" ? 1 : 0; });
  of_sources("source_failures_total", "counter", "Connections that failed or were lost.",
             [](OfSource s) { return s.stats.connection.value_or(Connection{}).failures; });
  of_sources("frames_hung_total", "counter", "Failed inputs whose worker did not return.",
             [](OfSource s) { return s.readings.hung; });
  of_sources("inference_seconds", "histogram", "From a worker's taking an input to its results.",
             [](OfSource s) { return s.readings.inference; });
  of_sources("frame_age_seconds", "histogram", "From an input's arrival to the delivery of its results.",
             [](OfSource s) { return s.readings.age; });
  of_sources("view_pictures_total", "counter", "Pictures that were encoded for the live view.",
             [](OfSource s) { return s.readings.encoded; });
  add_count_metrics(sources, metrics);
  using OfSink = const SinkStats&;
  of_sinks("sink_up", "gauge", "Whether the sink is connected.",
           [](OfSink s) { return s.connection.online ? 1 : 0; });
  of_sinks("sink_failures_total", "counter", "Connections that failed or were lost.",
           [](OfSink s) { return s.connection.failures; });
  of_sinks("sink_sent_total", "counter", "Messages or pictures that were sent.",
           [](OfSink s) { return s.sent; });
  of_sinks("sink_missed_total", "counter", "Messages or pictures that were given up.",
           [](OfSink s) { return s.missed; });
  return metrics.take();
}

}  // namespace inferry::pipeline
