#include "pipeline/outputs/sink_set.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "media/content.h"
#include "pipeline/outputs/sink_queue.h"
#include "predict/loaded_model.h"

namespace inferry::pipeline {
namespace {

/// The application's callbacks are one sink, so that they share a thread.
class CallbackSink : public Sink {
 public:
  explicit CallbackSink(SinkRequests callbacks) : callbacks_(std::move(callbacks)) {}

  bool takes_result(const Result& /*result*/, const StreamInfo& /*stream*/) const override {
    return !callbacks_.on_result.empty();
  }
  bool takes_events() const override { return !callbacks_.on_event.empty(); }
  bool needs_event_pictures() const override { return takes_events(); }

  void write(const Result& result, const Origin& /*origin*/) override {
    for (const auto& callback : callbacks_.on_result) callback(result);
  }
  void write_event(const PendingEvent& pending, const StreamInfo& /*stream*/) override {
    if (!takes_events()) return;
    Event event = pending.with_picture();
    event.result.picture = event.result.picture.to_host();
    for (const auto& callback : callbacks_.on_event) callback(event);
  }

 private:
  const SinkRequests callbacks_;
};

/// Such as "rtsp:gate.mp4" or "12:00@2x.png", which only start like an address.
bool is_file_name(const Location& sink, const SinkFactory* factory) {
  return factory != nullptr && sink.text.find_first_of("/?") == std::string::npos;
}

const SinkFactory* factory_for(const Location& sink, std::span<const SinkFactory> factories,
                               const Models& models) {
  const auto first = [&](bool of_urls) -> const SinkFactory* {
    for (const SinkFactory& factory : factories) {
      if ((factory.rank == Rank::url) == of_urls && factory.accepts(sink, models)) return &factory;
    }
    return nullptr;
  };
  const SinkFactory* local = first(false);
  if (local != nullptr && local->rank == Rank::plugin) return local;
  return is_url(sink.text) && !is_file_name(sink, local) ? first(true) : local;
}

/// Throws for a name that no factory takes, or that one would take for a path by mistake.
void check_name(const Location& sink, const SinkFactory* factory, std::span<const SinkFactory> factories) {
  if (factory != nullptr && factory->rank < Rank::path) return;
  const auto forms = [&](bool of_urls) {
    std::vector<std::string> all;
    for (const SinkFactory& each : factories) {
      if ((each.rank == Rank::url) == of_urls && !each.forms.empty()) all.emplace_back(each.forms);
    }
    return join(all);
  };
  if (factory == nullptr && is_url(sink.text))
    fail_usage("{}: inferry sends to {}; for a web page, use --serve", sink.shown(), forms(true));
  if (std::error_code ignored;
      lacks_scheme(sink.text) && !is_file_name(sink, factory) && !fs::exists(sink.text, ignored))
    fail_usage(
        "an output seems to hold a password, but is no URL; start it with mqtt:// or rtsp://, or with ./ if "
        "it is a file");
  // Such as "voc:labels/", which would else become a folder of that name.
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  const bool starts_with_letter = std::isalpha(static_cast<unsigned char>(sink.prefix[0])) != 0;
  // Without that, it may be a time, as in "2026-01-05T12:30/".
  if (sink.argument.find('/') != std::string::npos && std::ranges::all_of(sink.prefix, is_plain) &&
      starts_with_letter && !is_folder(*fs::path(sink.text).begin()))
    fail_usage("{0}: no plugin has a sink called {1}; load one with -p, or write ./{0} if it is a path",
               sink.text, quote(sink.prefix));
  if (factory == nullptr)
    fail_usage("{}: it is no kind of output that inferry writes; use {}, a URL or a plugin's sink", sink.text,
               forms(false));
}

bool only_draws(const SinkRequests& requests, std::span<const SinkFactory> factories, const Models& models) {
  return !requests.has_callbacks() && std::ranges::all_of(requests.locations, [&](const std::string& sink) {
    const SinkFactory* factory = factory_for(Location(sink), factories, models);
    return factory != nullptr && factory->only_draws;
  });
}

void add_models(OutputGuard& guard, predict::LoadedModel& loaded_model) {
  for (const runtime::Artifact& artifact : loaded_model.network().artifacts()) {
    if (artifact.path.empty()) continue;
    guard.add_input(artifact.path);
    if (artifact.format == runtime::Format::openvino_ir)
      guard.add_input(fs::path(artifact.path).replace_extension(".bin"));
  }
  if (const predict::Gallery* gallery = loaded_model.gallery()) {
    for (const fs::path& photo : gallery->files) guard.add_input(photo);
    guard.add_gallery(gallery->options.folder);
  }
  for (const auto& follower : loaded_model.followers()) add_models(guard, *follower.loaded_model);
}

template <class Add>
void for_each_input(const StreamPlan& plan, Add&& add) {
  const fs::path file = plan.file == "-" ? "/proc/self/fd/0" : plan.file;
  if (!file.empty() && !is_pipe_or_device(file)) add(file);
  for (const StreamPlan::Still& still : plan.stills) add(still.path);
}

void add_inputs(const SinkContext& context) {
  for (const ModelSlot& slot : context.models) add_models(context.guard, *slot.model);
  for (const StreamInfo* stream : context.streams) {
    for_each_input(stream->plan, [&](const fs::path& file) { context.guard.add_input(file); });
    // Another stream's result may come before the list's first, which tells the sinks that there is a list.
    if (stream->plan.may_list_files && context.streams.size() > 1) context.guard.expect_more_inputs();
  }
}

void claim_stats(const fs::path& stats, OutputGuard& guard) {
  if (stats == "-") fail_usage("--stats -: the counters are no results; give a file, or /dev/stderr");
  if (is_folder(stats) || !stats.has_filename())
    fail_usage("{}: it is a folder; give a file for the counters, such as stats.json", stats.string());
  if (is_pipe_or_device(stats)) return;
  guard.claim(stats);
  // A piped list may yet name it.
  const fs::path file = behind_links(stats);
  if (is_file(file) && (media::has_image_extension(file) || media::has_tensor_extension(file) ||
                        media::has_video_extension(file) || media::has_audio_extension(file)))
    fail_usage("{}: it would be overwritten by the counters; give them a file such as stats.json",
               stats.string());
}

bool holds_counters(const fs::path& file) {
  ByteStream stream(file);
  return stream.peek().starts_with(R"({"seconds": )") &&
         stream.peek().find(R"(, "cut_short": )") != std::string_view::npos;
}

void try_stats(const SinkContext& context) {
  const fs::path& stats = context.options.stats;
  if (stats.empty() || is_pipe_or_device(stats) || is_inherited(stats)) return;
  if (is_file(stats) && !context.options.overwrite && !is_empty_file(stats) && !holds_counters(stats))
    refuse_to_replace(stats);
  try {
    const AtomicFile trial(stats);  // Else a wrong path would show only at the end.
  } catch (const DiskError&) {
    if (!context.liveness.is_live()) throw;
  }
}

}  // namespace

bool has_data_sink(const SinkRequests& requests, std::span<const SinkFactory> factories,
                   const Models& models) {
  return !provided_by(models, &Plugin::sinks).empty() || !only_draws(requests, factories, models);
}

SinkSet::SinkSet(SinkRequests requests, std::span<const SinkFactory> factories, SinkContext context)
    : requests_(std::move(requests)), context_(std::move(context)) {
  const PipelineOptions& options = context_.options;
  if (!(options.keep_size >= 0 && options.keep_for >= 0))
    fail_usage("keep_size and keep_for cannot be negative");
  if (only_draws(requests_, factories, context_.models)) {
    for (const auto& own : provided_by(context_.models, &Plugin::sinks))
      requests_.locations.emplace_back(own.table->name);
  }
  for (const SinkFactory& factory : factories) {  // First, since a port may be taken.
    if (const std::string sink = factory.from_options(options); !sink.empty())
      checked_.emplace_back(sink, factory);
  }
  bool has_folder = !options.clips.empty();
  for (const std::string& text : requests_.locations) {
    const Location sink(text);
    const SinkFactory* factory = factory_for(sink, factories, context_.models);
    check_name(sink, factory, factories);
    has_folder |= factory->rank == Rank::path ? names_a_folder(text)
                                              : factory->rank == Rank::prefix && sink.prefix != "coco";
    checked_.emplace_back(sink, *factory);
  }
  if ((options.keep_size > 0 || options.keep_for > 0) && !has_folder)
    fail_usage(
        "keep_size and keep_for limit output folders, and there is none; add one, as with -o recordings/");

  const bool only_prints = checked_.size() == 1 && requests_.locations == std::vector<std::string>{"-"} &&
                           !requests_.has_callbacks();
  if ((checked_.empty() || only_prints) && options.stats.empty())
    return;  // A large folder then need not be looked at.
  add_inputs(context_);
  if (!options.stats.empty()) claim_stats(options.stats, context_.guard);
  std::set<std::string> peers;
  for (const auto& [sink, factory] : checked_) {
    factory.check(sink, context_);
    const bool is_address = factory.rank == Rank::url;
    if ((is_address || sink.text == "-") &&
        !peers.insert(is_address ? parse_url(sink.text).address() : "-").second)
      fail_usage("{}: it is named twice as an output; name it once", shown_form(sink.text));
  }
  for (const auto& [sink, factory] : checked_)
    reserved_.push_back(factory.reserve != nullptr ? factory.reserve(sink, context_) : nullptr);
}

void SinkSet::guard_inputs(const StreamPlan& plan) const {
  for_each_input(plan, [&](const fs::path& file) { context_.guard.add_late_input(file); });
  const auto lists_files = [](const StreamInfo* stream) { return stream->plan.may_list_files; };
  if (plan.may_list_files || std::ranges::any_of(context_.streams, lists_files))
    context_.guard.expect_more_inputs();
}

OpenSinks SinkSet::open(std::weak_ptr<void> run) {
  context_.guard.check_files_in_the_way();
  try_stats(context_);
  context_.run = std::move(run);
  context_.add_connection = [this](std::string name, ConnectionState::Kind kind) {
    const std::lock_guard lock(mutex_);
    return connections_.emplace_back(std::make_shared<ConnectionState>(std::move(name), kind));
  };
  // A queue passes calls straight on until the run is live, as it may become when a source joins.
  OpenSinks sinks;
  std::map<std::string, unsigned> instances;
  reserved_.resize(checked_.size());
  for (const auto& [sink, factory] : checked_) {
    context_.instance = instances[sink.prefix]++;
    context_.reserved = std::move(reserved_[sinks.all.size()]);
    SinkPtr& opened = sinks.all.emplace_back(factory.open(sink, context_));
    context_.reserved.reset();
    if (!factory.queue) continue;
    const std::string& name =
        factory.rank < Rank::path ? sink.prefix : sink.text;  // An argument may hold a secret.
    opened =
        behind_queue(std::move(opened), name == "-" ? "standard output" : name, *factory.queue, context_);
  }
  if (requests_.has_callbacks()) {
    SinkPtr& own = sinks.all.emplace_back(std::make_unique<CallbackSink>(std::move(requests_)));
    // Alone, they may set the pace: there is no other sink to hold up.
    if (sinks.all.size() > 1) own = behind_queue(std::move(own), "callback", {.is_callback = true}, context_);
    sinks.callbacks = own.get();
  }
  for (const SinkPtr& sink : sinks.all) sink->begin();
  return sinks;
}

void SinkSet::write_stats(const Stats& stats) const {
  const fs::path& file = context_.options.stats;
  if (file.empty()) return;
  const auto has_result = [](const SourceStats& source) { return source.processed > 0; };
  const bool is_there = is_file(file) && !is_inherited(file) && !is_empty_file(file);
  if (is_there && !stats.ok() && std::ranges::none_of(stats.sources, has_result)) {
    log::warning("{}: this run has no result, so it keeps the counters of the last one", file.string());
  } else {
    write_file(file, stats.to_json() + "\n");
  }
}

void report_misses(const Stats& stats, bool needs_all) {
  std::string loss;
  for (const SinkStats& sink : stats.sinks) {
    if (sink.missed == 0) continue;
    const std::string count =
        fmt::format("{}: it missed {} of {}", sink.sink, sink.missed, sink.missed + sink.sent);
    if (needs_all && loss.empty()) {
      loss = count + " results; mend that and run again, or add a sink such as -o results.jsonl";
    } else {
      log::warning("{}", count);
    }
  }
  if (!loss.empty()) throw Error(loss);
}

std::vector<SinkStats> SinkSet::stats() const {
  const std::lock_guard lock(mutex_);
  std::vector<SinkStats> all;
  for (const bool is_local : {false, true}) {
    for (const auto& connection : connections_) {
      SinkStats sink{connection->name(), connection->sent, connection->missed, connection->status()};
      if (connection->is_local() == is_local &&
          (!is_local || sink.missed > 0 || sink.connection.failures > 0))
        all.push_back(std::move(sink));
    }
  }
  name_apart(all, &SinkStats::sink);  // Two addresses may differ only in what is hidden.
  return all;
}

}  // namespace inferry::pipeline
