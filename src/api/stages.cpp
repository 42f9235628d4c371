#include "api/stages.h"

#include <algorithm>

namespace inferry::pipeline {

Factories builtin_factories() {
  Factories all;
#define INFERRY_ENTRY(stem)             \
  extern SourceFactory stem##_source(); \
  all.sources.push_back(stem##_source());
#include "sources/registry.inc"
#undef INFERRY_ENTRY
#define INFERRY_ENTRY(stem)             \
  extern FilterFactory stem##_filter(); \
  all.filters.push_back(stem##_filter());
#include "filters/registry.inc"
#undef INFERRY_ENTRY
#define INFERRY_ENTRY(stem)                 \
  extern AnalyticFactory stem##_analytic(); \
  all.analytics.push_back(stem##_analytic());
#include "analytics/registry.inc"
#undef INFERRY_ENTRY
#define INFERRY_ENTRY(stem)         \
  extern SinkFactory stem##_sink(); \
  all.sinks.push_back(stem##_sink());
#include "sinks/registry.inc"
#undef INFERRY_ENTRY
  std::ranges::stable_sort(all.sources, {}, &SourceFactory::rank);
  std::ranges::stable_sort(all.analytics, {}, &AnalyticFactory::phase);
  std::ranges::stable_sort(all.sinks, {}, &SinkFactory::rank);
  return all;
}

}  // namespace inferry::pipeline
