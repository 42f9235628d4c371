// From the sinks that a user named to open ones.
#pragma once

#include "pipeline/sinks/network.h"

namespace inferry::pipeline {

struct SinkRequest {
  std::string sink{};
  std::function<void(const Result&)> callback{};
  std::function<void(const Event&)> event_callback{};

  bool is_callback() const { return callback || event_callback; }
};

bool has_data_sink(const std::vector<SinkRequest>& requests, const std::vector<Stage>& stages);

class Outlets {
 public:
  /// Checks the requests, and opens nothing: a run that cannot start must leave old results alone.
  Outlets(std::vector<SinkRequest> requests, const std::vector<Stage>& stages,
          const std::vector<LanePlan>& lanes, PipelineOptions options);

  std::vector<SinkPtr> open(const std::vector<ModelView>& views, CpuGate* gate, const std::atomic<bool>* stop,
                            const std::deque<Route>& routes, const std::function<Stats()>& stats);

  /// Once the sinks are closed: tells what they missed, and writes the file of counters.
  void sum_up(const Stats& stats) const;

  /// From any thread.
  std::vector<SinkStats> stats() const;

 private:
  const Provided<inferry_sink>* plugin_for(const std::string& sink) const;
  void check(const std::string& sink);
  void claim_stats();

  std::vector<SinkRequest> requests_;
  std::vector<Provided<inferry_sink>> provided_;
  Claims claims_;
  PipelineOptions options_;

  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<Link>> links_;
};

}  // namespace inferry::pipeline
