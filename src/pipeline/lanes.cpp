#include "pipeline/lanes.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "inferry/log.h"
#include "pipeline/sources/camera_source.h"
#include "pipeline/sources/listing.h"
#include "pipeline/sources/plugin_source.h"
#include "pipeline/watch/watch.h"

namespace inferry::pipeline {
namespace {

/// As a missing file, a mistyped URL would be named with its password.
void check_scheme(const std::string& source, const Spec& spec) {
  const bool has_prefix = spec.name == "text" || spec.name == "list" || spec.name == "v4l2";
  std::error_code ignored;
  if (has_prefix || !media::lacks_scheme(source) || fs::exists(source, ignored)) return;
  fail_usage(
      "a source seems to hold a password, but is no URL and no file; start it with rtsp://, http:// or "
      "https://");
}

class LanePlanner {
 public:
  explicit LanePlanner(const std::vector<Stage>& stages)
      : stages_(stages), provided_(provided_by(stages, &Plugin::sources)) {
    for (const Stage& stage : stages) appetites_.push_back(stage.appetite());
  }

  void add(const SourceRequest& request) {
    const Spec spec(request.source);
    const auto plugin =
        std::ranges::find_if(provided_, [&](const auto& source) { return spec.name == source.table->name; });
    if (!request.is_feed && plugin == provided_.end()) check_scheme(request.source, spec);
    const std::string shown = without_logins(media::shown_form(request.source));
    const bool goes_by_name = media::is_url(request.source) && !request.options.name.empty();
    common_ = about(goes_by_name ? request.options.name : shown, [&] { return route(request.options); });
    if (request.is_feed) {
      add_lane(request.source);
    } else if (request.source.empty()) {
      add_own_sources();
    } else if (plugin != provided_.end() && !is_file(request.source)) {
      add_plugin_source(*plugin, shown, spec.argument);
    } else if (const auto camera =
                   is_file(request.source) ? std::nullopt : media::Camera::named(request.source)) {
      add_camera(*camera);
    } else {
      add_location(request.source, spec);
    }
  }

  std::vector<LanePlan> take() { return std::move(lanes_); }

 private:
  LanePlan route(const SourceOptions& options) const {
    if (!(options.fps >= 0 && options.max_age >= 0 && options.max_frames >= 0 && options.timeout >= 0))
      fail_usage("fps, max_age, max_frames and timeout cannot be negative; use 0 for no limit");
    if (!(options.max_backoff > 0)) fail_usage("max_backoff must be more than 0");
    if (std::ranges::count(media::decoder_names, options.decoder) == 0) {
      fail_usage("there is no decoder {}; there are {}", quote(options.decoder),
                 fmt::join(media::decoder_names, ", "));
    }
    LanePlan lane{.options = options, .flow = options.live ? Flow::live : Flow::file};
    std::vector<std::string> names;
    for (std::size_t i = 0; i < stages_.size(); ++i) {
      names.push_back(stages_[i].name);
      if (options.models.empty() || std::ranges::count(options.models, stages_[i].name) > 0)
        lane.stages.push_back(i);
    }
    for (const std::string& name : options.models) {
      if (std::ranges::count(names, name) == 0)
        fail_usage("there is no model \"{}\"; {}", name, suggest(name, names));
    }
    lane.appetite = appetites_[lane.stages[0]];
    if (std::ranges::any_of(lane.stages,
                            [&](std::size_t stage) { return appetites_[stage] != lane.appetite; })) {
      fail_usage("its models take different kinds of input; list in `models` those that it is for");
    }
    return lane;
  }

  LanePlan& add_lane(const std::string& name) {
    LanePlan& lane = lanes_.emplace_back(common_);
    lane.tallies = {common_.options.name.empty() ? name : common_.options.name};
    return lane;
  }

  void add_own_sources() {
    if (provided_.empty())
      fail_usage("there is no source; name a picture, folder or video, or load a plugin that has one");
    for (const auto& source : provided_) {
      const unsigned count = std::max(source.plugin->needs().inputs, 1U);
      for (unsigned i = 0; i < count; ++i) {
        add_plugin_source(source,
                          count == 1 ? source.table->name : fmt::format("{}#{}", source.table->name, i), "");
      }
    }
  }

  void add_plugin_source(const Provided<inferry_source>& source, const std::string& name,
                         const std::string& argument) {
    LanePlan& lane = add_lane(name);
    const auto own_flow = static_cast<Flow>(source.table->flow);
    if (!lane.options.live || own_flow == Flow::lossless) lane.flow = own_flow;
    if (lane.flow == Flow::lossless) lane.options.fps = 0;
    lane.queue = source.plugin->needs().queue;
    lane.open = [source, argument, index = instances_[source.table]++](const SourceContext& context,
                                                                       const std::vector<ModelView>& views) {
      return open_plugin_source(
          std::make_unique<PluginHost>(source.plugin, views[source.stage], index, context.stop),
          *source.table, argument);
    };
  }

  void add_camera(const media::Camera& camera) {
    if (common_.appetite != Appetite{})
      fail_usage("{}: a camera gives pictures, and the model takes sound or text; pipe that in as \"-\"",
                 camera.shown);
    LanePlan& lane = add_lane(camera.shown);
    lane.flow = Flow::live;
    lane.is_camera = true;
    lane.open = [camera, options = lane.options](const SourceContext& context, const auto&) {
      return open_camera(camera, options, context);
    };
  }

  void add_stream(const fs::path& path, SourcePtr (*open)(const fs::path&, const SourceContext&)) {
    if (path == "-" && std::exchange(reads_stdin_, true))
      fail_usage("standard input can be read once; name \"-\" once");
    LanePlan& lane = add_lane(path.string());
    lane.file = path;
    lane.open = [path, open](const SourceContext& context, const auto&) { return open(path, context); };
  }

  void add_location(const std::string& source, const Spec& spec) {
    const bool has_prefix = !spec.argument.empty() && !is_file(source);
    if (has_prefix && spec.name == "text") return add_stream(spec.argument, open_text);
    const bool is_list = has_prefix && spec.name == "list";
    if (is_list && !is_file(spec.argument)) return add_stream(spec.argument, open_piped_list);

    std::vector<fs::path> files{source};
    try {
      if (is_list) {
        files = files_in_list(spec.argument);
      } else if (is_folder(source)) {
        files = files_in_folder(source, common_.appetite);
      } else if (is_glob(source)) {
        files = files_matching(source);
      } else if (is_list_file(source) && is_file(source) && !common_.appetite.text) {
        files = files_in_list(source);
      }
    } catch (const Error& error) {
      add_lane(source).open = [error](const auto&, const auto&) -> SourcePtr { throw error; };
      return;
    }
    add_files(source, files);
  }

  void add_files(const std::string& source, const std::vector<fs::path>& files) {
    const SourceOptions options = common_.options;
    if (files.size() > 1) common_.options.name.clear();  // It could not tell the videos apart.
    std::vector<fs::path> stills;
    for (const fs::path& file : files) {
      if (!is_still(file)) {
        add_stream(file, open_file);
      } else if (options.max_frames == 0 || std::ssize(stills) < options.max_frames) {
        stills.push_back(file);
      }
    }
    if (stills.empty()) return;
    const auto shared = std::ranges::find_if(lanes_, [&](const LanePlan& lane) {
      return !lane.stills.empty() && lane.stages == common_.stages && watch_alike(lane.options, options);
    });
    LanePlan& lane =
        shared != lanes_.end()
            ? *shared
            : lanes_.emplace_back(LanePlan{.options = watch_options(options), .stages = common_.stages});
    lane.tallies.push_back(options.name.empty() ? source : options.name);
    for (fs::path& file : stills) lane.stills.push_back({std::move(file), lane.tallies.size() - 1});
  }

  const std::vector<Stage>& stages_;
  std::vector<Provided<inferry_source>> provided_;
  std::vector<Appetite> appetites_;
  std::map<const inferry_source*, unsigned> instances_;
  std::vector<LanePlan> lanes_;
  LanePlan common_;  // What the lanes of the current request share.
  bool reads_stdin_ = false;
};

}  // namespace

std::vector<LanePlan> plan_lanes(const std::vector<SourceRequest>& requests,
                                 const std::vector<Stage>& stages) {
  LanePlanner planner(stages);
  for (const SourceRequest& request : requests) planner.add(request);
  if (requests.empty()) planner.add({});
  return planner.take();
}

}  // namespace inferry::pipeline
