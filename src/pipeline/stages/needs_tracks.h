#pragma once

#include "inferry/pipeline.h"

namespace inferry::pipeline {

inline bool needs_tracks(const SourceOptions& options) {
  return options.track || options.events || !options.lines.empty() || !options.zones.empty();
}

}  // namespace inferry::pipeline
