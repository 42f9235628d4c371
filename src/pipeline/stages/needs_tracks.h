#pragma once

#include "inferry/pipeline.h"

namespace inferry::pipeline {

/// Before an object appears. Two stray boxes may be any time apart, and a repeated result is no new sighting.
inline constexpr int least_sightings = 3;

inline bool needs_tracks(const SourceOptions& options) {
  return options.track || options.events || !options.lines.empty() || !options.zones.empty();
}

}  // namespace inferry::pipeline
