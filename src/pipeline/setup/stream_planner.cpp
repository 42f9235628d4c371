#include "pipeline/setup/stream_planner.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "core/error.h"
#include "core/text.h"

namespace inferry::pipeline {
namespace {

/// Videos and streams. Each takes a few kilobytes while it waits.
constexpr std::size_t most_streams = 100'000;

/// Those that cannot wait for their turn. Each has threads and a decoder throughout the run.
constexpr std::size_t most_at_once = 1024;

void check_reading(const SourceOptions& options) {
  if (!(options.fps >= 0 && options.max_age >= 0 && options.max_frames >= 0 && options.timeout >= 0))
    fail_usage("fps, max_age, max_frames and timeout cannot be negative; use 0 for no limit");
  if (!(options.max_backoff > 0)) fail_usage("max_backoff must be more than 0");
  if (std::ranges::count(decoder_names, options.decoder) == 0) {
    fail_usage("there is no decoder {}; there are {}", quote(options.decoder),
               fmt::join(decoder_names, ", "));
  }
}

/// Without those that say how to read, which leaves what the analytics are to do.
SourceOptions options_of_stills(SourceOptions options) {
  const auto reading = [](auto& of) {
    return std::tie(of.name, of.live, of.max_age, of.fps, of.max_frames, of.models, of.decoder, of.timeout,
                    of.max_backoff, of.recursive, of.ca_file);
  };
  const SourceOptions usual;
  reading(options) = reading(usual);
  return options;
}

}  // namespace

void check_file_count(std::size_t count, std::string_view source) {
  if (count <= most_files) return;
  fail_usage("{}: the run would be over its limit of {} files; split it, or pipe their names in as \"-\"",
             source, most_files);
}

StreamPlanner::StreamPlanner(std::span<const SourceFactory> factories, const Models& all_models,
                             std::span<const std::string> sinks, const PipelineOptions& run)
    : models(all_models), needs_source(!run.until_stopped), factories_(factories) {
  for (const ModelSlot& slot : models) input_kinds_.push_back(slot.input_kind());
  for (const std::string& text : sinks) {
    const Location sink(text);
    const fs::path written = sink.prefix == "crops" || sink.prefix == "yolo" ? sink.argument
                             : sink.prefix == "coco"
                                 ? fs::path(sink.argument).replace_extension().string() + "-frames"
                                 : text;
    if (is_folder(written)) output_folders.push_back(written);
  }
  if (is_folder(run.clips)) output_folders.push_back(run.clips);
}

void StreamPlanner::join_run() {
  is_late_ = true;
  file_count = at_once_ = 0;
}

void StreamPlanner::run_beside(const StreamPlan& running) {
  if (running.is_recorded) return;
  ++at_once_;
  running_names_.insert(running.names[0]);
}

void StreamPlanner::expect_there(const fs::path& file) const {
  if (is_late_ && file != "-" && !is_there(file))
    fail_usage("{}: there is no such file; check the path", file.string());
}

std::vector<StreamPlan> StreamPlanner::plan(const std::vector<SourceRequest>& requests) {
  check_file_count(requests.size(), "the sources");
  for (const SourceRequest& request : requests) add(request);
  tell_apart();
  still_streams_.clear();
  shortened_.clear();
  running_names_.clear();
  return std::exchange(streams_, {});
}

void StreamPlanner::add(const SourceRequest& request) {
  const Location source(request.source);
  const std::string shown = source.shown();
  const std::string& name = request.options.name;
  // What is there is read, whatever it looks like; but a plugin's project folder often has its name.
  const bool is_plain = is_file(source.text) || (is_folder(source.text) && source.text != source.prefix);
  const bool may_show_password = !is_plain && lacks_scheme(source.text);
  const std::string subject = may_show_password                      ? "a source"
                              : is_url(source.text) && !name.empty() ? name
                                                                     : shown;
  const auto check_options = [&] { check_reading(request.options); };
  if (!may_show_password) about(subject, check_options);
  common = about(subject, [&] { return plan_for(request.options); });
  common.requests = {sources_so_far_++};
  common.given = request.source;

  const std::size_t first = streams_.size();
  if (request.is_feed) add_stream(source.text, {});
  for (const SourceFactory& factory : factories_) {
    if (request.is_feed || ((!is_plain || factory.rank >= Rank::path) && factory.plan(source, *this))) break;
  }
  if (may_show_password) about(subject, check_options);  // A mistyped URL is the greater fault.
  for (std::size_t i = first; i < streams_.size(); ++i) at_once_ += streams_[i].is_recorded ? 0 : 1;
  if (at_once_ > most_at_once)
    fail_usage("the run is over its limit of {} cameras, pipes and other live sources; split it into several",
               most_at_once);
  const bool hides_parts =
      !request.is_feed && !is_plain && shown != source.text && streams_.size() == first + 1;
  if (hides_parts && name.empty() && streams_[first].names == std::vector{shown})
    shortened_.emplace(first, source.text);
}

StreamPlan StreamPlanner::plan_for(const SourceOptions& options) const {
  StreamPlan stream{.options = options, .flow = options.live ? Flow::live : Flow::file};
  std::vector<std::string> names;
  for (std::size_t i = 0; i < models.size(); ++i) {
    names.push_back(models[i].name);
    if (options.models.empty() || std::ranges::count(options.models, models[i].name) > 0)
      stream.models.push_back(i);
  }
  for (const std::string& name : options.models) {
    if (std::ranges::count(names, name) == 0)
      fail_usage("there is no model \"{}\"; {}", name, suggest(name, names));
  }
  stream.input_kind = input_kinds_[stream.models[0]];
  if (std::ranges::any_of(stream.models,
                          [&](std::size_t model) { return input_kinds_[model] != stream.input_kind; })) {
    fail_usage("its models take different kinds of input; list in `models` those that it is for");
  }
  return stream;
}

/// Addresses that differ only in what is hidden are numbered. Anything made from that would betray it.
void StreamPlanner::tell_apart() {
  if (shortened_.empty()) return;
  std::set<std::string> taken = running_names_;
  std::set<std::string> wanted;
  for (std::size_t i = 0; i < streams_.size(); ++i)
    (shortened_.contains(i) ? wanted : taken).insert(streams_[i].names.begin(), streams_[i].names.end());
  std::map<std::string, std::string> names;  // By address.
  for (const auto& [stream, address] : shortened_) {
    const std::string shown = streams_[stream].names[0];
    const auto [entry, is_new] = names.try_emplace(address, shown);
    std::string& name = entry->second;
    for (int number = 2; is_new && (taken.contains(name) || (name != shown && wanted.contains(name)));
         ++number)
      name = fmt::format("{}-{}", shown, number);
    taken.insert(streams_[stream].names[0] = name);
  }
}

StreamPlan& StreamPlanner::add_stream(const std::string& name, StreamPlan::Open open) {
  if (streams_.size() - still_streams_.size() == most_streams)
    fail_usage(
        "the run is over its limit of {} videos and streams; split it, or pipe their names in as \"-\"",
        most_streams);
  StreamPlan& stream = streams_.emplace_back(common);
  stream.names = {common.options.name.empty() ? name : common.options.name};
  stream.open = std::move(open);
  return stream;
}

StreamPlan& StreamPlanner::add_file(const fs::path& path,
                                    SourcePtr (*open)(const fs::path&, const SourceContext&)) {
  if (path == "-" && std::exchange(reads_stdin_, true))
    fail_usage("standard input can be read once; name \"-\" once");
  expect_there(path);
  StreamPlan& stream = add_stream(
      path, [open](const StreamPlan& own, const SourceContext& context) { return open(own.file, context); });
  stream.file = path;
  // A missing file fails as soon as its turn comes.
  stream.is_recorded = path != "-" && (is_file(path) ? stream.flow == Flow::file : !is_there(path));
  return stream;
}

void StreamPlanner::add_failure(const std::string& name, const std::string& message) {
  if (is_late_) throw UsageError(message);
  add_stream(name, [message](const auto&, const auto&) -> SourcePtr { throw Error(message); }).is_recorded =
      true;
}

void StreamPlanner::add_stills(const std::string& name, std::vector<std::string> files,
                               StreamPlan::Open open) {
  const SourceOptions options = options_of_stills(common.options);
  auto shared = std::ranges::find_if(still_streams_, [&](std::size_t i) {
    return streams_[i].models == common.models && streams_[i].options == options;
  });
  if (shared == still_streams_.end()) {
    shared = still_streams_.insert(shared, streams_.size());
    streams_.push_back(
        {.options = options, .models = common.models, .open = std::move(open), .is_recorded = true});
  }
  StreamPlan& stream = streams_[*shared];
  stream.trees.insert(stream.trees.end(), common.trees.begin(), common.trees.end());
  for (std::string& file : files) {
    expect_there(file);
    stream.stills.push_back({std::move(file), stream.names.size()});
  }
  stream.requests.push_back(common.requests[0]);
  stream.names.push_back(name);
}

}  // namespace inferry::pipeline
