// What all analytics that make events share.
#pragma once

#include <fmt/format.h>

#include <random>

#include "inferry/result.h"
#include "pipeline/stages/needs_tracks.h"

namespace inferry::pipeline {

/// Of version 4, as RFC 9562 lays it out.
inline std::string random_uuid() {
  std::random_device device;
  const auto bits = [&](unsigned count) { return device() & ((1U << count) - 1); };
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:06x}{:06x}", device(), bits(16), bits(12),
                     0x8000U | bits(14), bits(24), bits(24));
}

/// What an event keeps of a result: where it is from, and these detections.
inline Result excerpt_of(const Result& result, std::vector<Detection> detections) {
  return {.source = result.source,
          .size = result.size,
          .runtime = result.runtime,
          .model = result.model,
          .task = finds_objects(result.task) ? result.task : TaskKind::detect,
          .detections = std::move(detections)};
}

/// When events are told: with the latest result, or some seconds after the last.
struct EventTime {
  static EventTime of(const Result& result) { return {result.frame, result.time, result.clock}; }

  void pass(double seconds) {
    time += seconds;
    if (clock) *clock += seconds;
  }

  void stamp(Result& result) const {
    result.frame = frame;
    result.time = time;
    result.clock = clock;
  }

  std::int64_t frame = 0;
  double time = 0;
  std::optional<double> clock{};
};

}  // namespace inferry::pipeline
