#include "pipeline/outlets.h"

#include <algorithm>
#include <utility>

#include "core/error.h"

namespace inferry::pipeline {
namespace {

bool only_draws(const std::vector<SinkRequest>& requests,
                const std::vector<Provided<inferry_sink>>& provided) {
  return std::ranges::all_of(requests, [&](const SinkRequest& request) {
    const auto is_named = [&](const auto& sink) { return Spec(request.sink).name == sink.table->name; };
    return !request.callback && is_media_sink(request.sink) && std::ranges::none_of(provided, is_named);
  });
}

}  // namespace

bool has_data_sink(const std::vector<SinkRequest>& requests, const std::vector<Stage>& stages) {
  const auto provided = provided_by(stages, &Plugin::sinks);
  return !provided.empty() || !only_draws(requests, provided);
}

Outlets::Outlets(std::vector<SinkRequest> requests, const std::vector<Stage>& stages,
                 const std::vector<LanePlan>& lanes, const fs::path& stats)
    : requests_(std::move(requests)), provided_(provided_by(stages, &Plugin::sinks)) {
  if (only_draws(requests_, provided_)) {
    for (const auto& own : provided_) requests_.push_back({own.table->name});
  }
  if (std::ranges::all_of(
          requests_, [](const SinkRequest& request) { return request.callback || request.sink == "-"; }) &&
      requests_.size() < 2 && stats.empty()) {
    return;  // No file is written, so a large folder need not be looked at.
  }
  for (const LanePlan& lane : lanes) {
    const fs::path file = lane.file == "-" ? "/proc/self/fd/0" : lane.file;
    if (is_file(file)) claims_.add_input(file);
    for (const LanePlan::Still& still : lane.stills) claims_.add_input(still.path);
  }
  for (const Stage& stage : stages) {
    for (const runtime::Artifact& artifact : stage.deployment().network().artifacts())
      claims_.add_input(artifact.path);
  }
  if (!stats.empty()) claims_.claim(stats);
  for (const SinkRequest& request : requests_) {
    if (!request.callback && plugin_for(request.sink) == nullptr) check(request.sink);
  }
}

const Provided<inferry_sink>* Outlets::plugin_for(const std::string& sink) const {
  const auto found =
      std::ranges::find_if(provided_, [&](const auto& own) { return Spec(sink).name == own.table->name; });
  return found == provided_.end() ? nullptr : &*found;
}

void Outlets::check(const std::string& sink) {
  if (sink.find("://") != std::string::npos) {
    fail_usage(
        "{}: network sinks are not supported; pipe the JSON lines on, or load a plugin that sends them",
        sink);
  }
  if (is_media_sink(sink)) return claims_.check(sink);
  std::error_code ignored;
  const std::string extension = extension_of(sink);
  if (sink != "-" && extension != ".jsonl" && extension != ".ndjson" && !sink.starts_with("/dev/") &&
      !fs::is_fifo(sink, ignored)) {
    fail_usage(
        "{}: it is no kind of output that inferry writes; use -, a .jsonl, .jpg, .png or .mp4 file, a "
        "folder/ "
        "or a plugin's sink",
        sink);
  }
  if (!claims_.claim(sink)) fail_usage("{}: it is named twice as an output; name it once", sink);
}

std::vector<SinkPtr> Outlets::open(const std::vector<ModelView>& views, CpuGate* gate,
                                   const std::atomic<bool>* stop) {
  std::vector<SinkPtr> sinks;
  std::map<const inferry_sink*, unsigned> instances;
  for (SinkRequest& request : requests_) {
    if (request.callback) {
      sinks.push_back(open_callback(std::exchange(request.callback, {})));
    } else if (const auto* own = plugin_for(request.sink)) {
      sinks.push_back(open_plugin_sink(
          std::make_unique<PluginHost>(own->plugin, views[own->stage], instances[own->table]++, stop),
          *own->table, Spec(request.sink).argument));
    } else {
      sinks.push_back(is_media_sink(request.sink) ? open_media(request.sink, claims_, gate)
                                                  : open_json_lines(request.sink));
    }
  }
  return sinks;
}

}  // namespace inferry::pipeline
