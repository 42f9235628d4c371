#include "pipeline/outlets.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "media/camera.h"
#include "media/content.h"
#include "media/rtsp_writer.h"

namespace inferry::pipeline {
namespace {

bool is_rtsp(const std::string& sink) { return media::scheme_of(sink).starts_with("rtsp"); }

bool has_json_extension(const std::string& sink) {
  return extension_of(sink) == ".jsonl" || extension_of(sink) == ".ndjson";
}

/// Such as "rtsp:gate.mp4" or "12:00@2x.png", which only start like an address.
bool is_file_name(const std::string& sink) {
  return sink.find_first_of("/?") == std::string::npos && (has_json_extension(sink) || is_media_sink(sink));
}

bool is_address(const std::string& sink) { return media::is_url(sink) && !is_file_name(sink); }

bool names_a_folder(const std::string& sink) { return sink.ends_with('/') || is_folder(sink); }

/// A pipe or a device, in which nothing can be overwritten.
bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

void add_models(Claims& claims, tasks::Deployment& deployment) {
  for (const runtime::Artifact& artifact : deployment.network().artifacts()) {
    if (artifact.path.empty()) continue;
    claims.add_input(artifact.path);
    if (artifact.format == runtime::Format::openvino_ir)
      claims.add_input(fs::path(artifact.path).replace_extension(".bin"));
  }
  for (const auto& follower : deployment.followers()) add_models(claims, *follower.deployment);
}

void add_inputs(Claims& claims, const std::vector<Stage>& stages, const std::vector<LanePlan>& lanes) {
  for (const Stage& stage : stages) add_models(claims, stage.deployment());
  for (const LanePlan& lane : lanes) {
    const fs::path file = lane.file == "-" ? "/proc/self/fd/0" : lane.file;
    if (!file.empty() && !is_stream(file)) claims.add_input(file);
    for (const LanePlan::Still& still : lane.stills) claims.add_input(still.path);
    // Another lane's result may come before the list's first, which tells the sinks that there is a list.
    if (lane.may_list_files && lanes.size() > 1) claims.expect_more_inputs();
  }
}

void check_url(const std::string& sink, const std::vector<LanePlan>& lanes) {
  const std::string scheme = media::scheme_of(sink);
  if (scheme == "mqtt" || scheme == "mqtts") return check_mqtt(media::parse_url(sink), lanes);
  if (scheme == "rtsp" || scheme == "rtsps") return media::RtspWriter::check_url(media::parse_url(sink));
  fail_usage("{}: inferry sends to mqtt, mqtts, rtsp and rtsps; for a web page, use --serve",
             media::shown_form(sink));
}

void warn_of_endless_videos(const std::string& folder, const std::deque<Route>& routes) {
  for (const Route& route : routes) {
    if (!route.plan.is_camera || route.plan.options.events || route.plan.options.max_frames > 0) continue;
    log::warning(
        "{}: it is written to {} as one video, which grows for as long as it runs; set events for a picture "
        "of each object instead",
        route.name(), folder);
  }
}

bool only_draws(const std::vector<SinkRequest>& requests,
                const std::vector<Provided<inferry_sink>>& provided) {
  return std::ranges::all_of(requests, [&](const SinkRequest& request) {
    const auto is_named = [&](const auto& sink) { return Spec(request.sink).name == sink.table->name; };
    const bool draws = is_address(request.sink) ? is_rtsp(request.sink) : is_media_sink(request.sink);
    return !request.is_callback() && draws && std::ranges::none_of(provided, is_named);
  });
}

}  // namespace

bool has_data_sink(const std::vector<SinkRequest>& requests, const std::vector<Stage>& stages) {
  const auto provided = provided_by(stages, &Plugin::sinks);
  return !provided.empty() || !only_draws(requests, provided);
}

Outlets::Outlets(std::vector<SinkRequest> requests, const std::vector<Stage>& stages,
                 const std::vector<LanePlan>& lanes, PipelineOptions options)
    : requests_(std::move(requests)),
      provided_(provided_by(stages, &Plugin::sinks)),
      options_(std::move(options)) {
  if (only_draws(requests_, provided_)) {
    for (const auto& own : provided_) requests_.push_back({own.table->name});
  }
  if (!options_.serve.empty()) check_live_view(options_);
  const auto writes_no_file = [](const SinkRequest& request) {
    return request.is_callback() || request.sink == "-";
  };
  if (std::ranges::all_of(requests_, writes_no_file) && requests_.size() < 2 && options_.stats.empty())
    return;  // A large folder then need not be looked at.
  add_inputs(claims_, stages, lanes);
  if (!options_.stats.empty()) claim_stats();
  std::set<std::string> streams;
  for (const SinkRequest& request : requests_) {
    if (request.is_callback() || plugin_for(request.sink) != nullptr) continue;
    const bool is_url = is_address(request.sink);
    if (const std::string shown = media::shown_form(request.sink);
        (is_url || shown == "-") && !streams.insert(shown).second) {
      fail_usage("{}: it is named twice as an output; name it once", shown);
    }
    is_url ? check_url(request.sink, lanes) : check(request.sink);
  }
}

void Outlets::claim_stats() {
  if (options_.stats == "-")
    fail_usage("--stats -: the counters are no results; give a file, or /dev/stderr");
  if (is_folder(options_.stats) || !options_.stats.has_filename())
    fail_usage("{}: it is a folder; give a file for the counters, such as stats.json",
               options_.stats.string());
  if (is_stream(options_.stats)) return;
  claims_.claim(options_.stats);
  // A piped list may yet name it.
  const fs::path file = behind_links(options_.stats);
  if (is_file(file) &&
      (is_still(file) || media::has_video_extension(file) || media::has_audio_extension(file))) {
    fail_usage("{}: it would be overwritten by the counters; give them a file such as stats.json",
               options_.stats.string());
  }
}

const Provided<inferry_sink>* Outlets::plugin_for(const std::string& sink) const {
  const auto found =
      std::ranges::find_if(provided_, [&](const auto& own) { return Spec(sink).name == own.table->name; });
  return found == provided_.end() ? nullptr : &*found;
}

void Outlets::check(const std::string& sink) {
  std::error_code ignored;
  if (media::lacks_scheme(sink) && !is_file_name(sink) && !fs::exists(sink, ignored)) {
    fail_usage(
        "an output seems to hold a password, but is no URL; start it with mqtt:// or rtsp://, or with ./ if "
        "it is a file");
  }
  if (names_a_folder(sink)) return claims_.check_folder(sink);
  if (is_media_sink(sink)) return claims_.name(sink);
  if (sink != "-" && !has_json_extension(sink) && !sink.starts_with("/dev/") && !fs::is_fifo(sink, ignored)) {
    fail_usage(
        "{}: it is no kind of output that inferry writes; use -, a .jsonl, .jpg, .png or .mp4 file, a "
        "folder/, a URL or a plugin's sink",
        sink);
  }
  const fs::path file = sink == "-" ? "/dev/stdout" : sink;
  if (sink == "-" ? is_file(file) : !is_stream(file)) claims_.claim(file);
}

std::vector<SinkPtr> Outlets::open(const std::vector<ModelView>& views, CpuGate* gate,
                                   const std::atomic<bool>* stop, const std::deque<Route>& routes,
                                   const std::function<Stats()>& stats) {
  const Surroundings run{routes, stats, [this](std::string name) {
                           const std::lock_guard lock(mutex_);
                           return links_.emplace_back(std::make_shared<Link>(std::move(name)));
                         }};
  std::vector<SinkPtr> sinks;
  if (!options_.stats.empty() && !is_stream(options_.stats))
    const AtomicFile trial(options_.stats);  // Else a wrong path would show only at the end.
  if (!options_.serve.empty())
    sinks.push_back(open_live_view(options_, run));  // First: its port may be taken.
  std::map<const inferry_sink*, unsigned> instances;
  for (SinkRequest& request : requests_) {
    if (request.callback) {
      sinks.push_back(open_callback(std::exchange(request.callback, {})));
    } else if (request.event_callback) {
      sinks.push_back(open_callback(std::exchange(request.event_callback, {})));
    } else if (const auto* own = plugin_for(request.sink)) {
      sinks.push_back(open_plugin_sink(
          std::make_unique<PluginHost>(own->plugin, views[own->stage], instances[own->table]++, stop),
          *own->table, Spec(request.sink).argument));
    } else if (is_address(request.sink)) {
      sinks.push_back((is_rtsp(request.sink) ? open_rtsp : open_mqtt)(media::parse_url(request.sink), run));
    } else {
      if (names_a_folder(request.sink)) warn_of_endless_videos(request.sink, routes);
      sinks.push_back(is_media_sink(request.sink) ? open_media(request.sink, claims_, gate)
                                                  : open_json_lines(request.sink));
    }
  }
  for (const SinkPtr& sink : sinks) sink->begin();
  return sinks;
}

void Outlets::sum_up(const Stats& stats) const {
  for (const SinkStats& sink : stats.sinks) {
    if (sink.missed > 0)
      log::warning("{}: it missed {} of {}", sink.sink, sink.missed, sink.missed + sink.sent);
  }
  if (!options_.stats.empty()) write_file(options_.stats, stats.to_json() + "\n");
}

std::vector<SinkStats> Outlets::stats() const {
  const std::lock_guard lock(mutex_);
  std::vector<SinkStats> all;
  for (const auto& link : links_) all.push_back({link->name(), link->sent, link->missed, link->connection()});
  return all;
}

}  // namespace inferry::pipeline
