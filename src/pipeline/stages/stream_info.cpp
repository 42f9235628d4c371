#include "pipeline/stages/stream_info.h"

namespace inferry::pipeline {

std::string_view StreamInfo::state() const {
  if (done) return "ended";
  if (!is_camera()) return stalled ? "stalled" : "online";
  const Connection status = connection.status();
  if (!status.online) return status.failures > 0 ? "offline" : "connecting";
  // Pictures come, so results must too.
  const double patience = 60 + (options().fps > 0 ? 1 / options().fps : 0);
  return stalled || std::min(seconds_since(last_result), connection.seconds_unchanged()) > patience
             ? "stalled"
             : "online";
}

bool Liveness::is_undecided() const {
  const auto has_answered = [](const StreamInfo* stream) {
    if (!stream->is_live()) return false;
    const Connection status = stream->connection.status();
    return !stream->plan.is_camera || stream->plan.options.live || status.online || status.failures > 0;
  };
  return !for_good_ && is_live() && !std::ranges::all_of(live_, &StreamInfo::is_live) &&
         std::ranges::none_of(live_, has_answered);
}

}  // namespace inferry::pipeline
