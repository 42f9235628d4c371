// What the live view knows of a run at one moment, and the texts that it makes of that.
#pragma once

#include "inferry/pipeline.h"
#include "server/prometheus.h"

namespace inferry::pipeline {

/// What is measured of a source's results.
struct Readings {
  server::Histogram inference{};
  server::Histogram age{};
  std::map<std::string, std::int64_t> appearances{};  ///< By label.
  std::int64_t pictures = 0;
  std::int64_t encoded = 0;
  std::int64_t hung = 0;
};

struct SourceReport {
  SourceStats stats{};
  std::string_view state{};  ///< "connecting", "online", "stalled", "offline" or "ended".
  double rate = 0;
  Readings readings{};
  std::size_t place = 0;  ///< Among the run's counters.
};

/// No two sources have the same name, nor two sinks.
struct Report {
  std::vector<SourceReport> sources{};
  std::vector<SinkStats> sinks{};
  int hung_workers = 0;
  std::string error{};        ///< Of a worker that has hung lately.
  bool needs_sources = true;  ///< The run does not go on without any.
  std::vector<std::string> models{};

  /// "ok"; "degraded", if a source or sink is away or a worker has hung; or "down", if no source gives
  /// results though one should.
  std::string_view health() const;

  std::string to_json() const;

  /// In Prometheus's text format.
  std::string to_metrics() const;
};

}  // namespace inferry::pipeline
