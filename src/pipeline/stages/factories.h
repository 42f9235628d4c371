#pragma once

#include "pipeline/stages/analytic.h"
#include "pipeline/stages/filter.h"
#include "pipeline/stages/sink.h"
#include "pipeline/stages/source.h"

namespace inferry::pipeline {

/// The stages that a run may use, each list in the order of its ranks or phases.
struct Factories {
  std::vector<SourceFactory> sources{};
  std::vector<FilterFactory> filters{};
  std::vector<AnalyticFactory> analytics{};
  std::vector<SinkFactory> sinks{};
};

}  // namespace inferry::pipeline
