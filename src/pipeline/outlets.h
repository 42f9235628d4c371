// From the sinks that a user named to open ones.
#pragma once

#include "pipeline/lanes.h"
#include "pipeline/sinks/sink.h"

namespace inferry::pipeline {

struct SinkRequest {
  std::string sink{};
  std::function<void(const Result&)> callback{};
};

bool has_data_sink(const std::vector<SinkRequest>& requests, const std::vector<Stage>& stages);

class Outlets {
 public:
  /// Checks the requests, and opens nothing: a run that cannot start must leave old results alone.
  Outlets(std::vector<SinkRequest> requests, const std::vector<Stage>& stages,
          const std::vector<LanePlan>& lanes, const fs::path& stats);

  std::vector<SinkPtr> open(const std::vector<ModelView>& views, CpuGate* gate,
                            const std::atomic<bool>* stop);

 private:
  const Provided<inferry_sink>* plugin_for(const std::string& sink) const;
  void check(const std::string& sink);

  std::vector<SinkRequest> requests_;
  std::vector<Provided<inferry_sink>> provided_;
  Claims claims_;
};

}  // namespace inferry::pipeline
