// A video around each event; see docs/reference/outputs.md. This half runs on the dispatcher's thread, and
// never waits: it says which clip an event is in.
#include <algorithm>
#include <limits>
#include <utility>

#include "core/error.h"
#include "media/module/media.h"
#include "pipeline/outputs/sink_queue.h"
#include "sinks/clips/clip_writer.h"
#include "sinks/media_files/media_names.h"

namespace inferry::pipeline {
namespace {

constexpr int longest_clip_side = 600;  // In seconds, like the next two.
constexpr double longest_shared_clip = 120;
constexpr double between_scenes = 1e5;

/// When it happened. An event is told only once it is sure.
double moment_of(const Event& event) {
  using enum Event::Kind;
  if (event.kind == appeared || event.kind == entered) return event.first_seen;
  if (event.kind == gone || event.kind == left) return event.last_seen;
  return event.kind == crossed ? event.best_seen : event.result.time;
}

double delay_of(const Event& event) { return std::max(event.result.time - moment_of(event), 0.0); }

/// One time for the recorder, where a source's starts again: with each video of a piped list, or as a feed
/// likes. Scenes lie so far apart in it that no clip has two.
class SceneClock {
 public:
  /// Returns false for another model's result of the same frame.
  bool step(const Result& result) {
    if (is_present(result)) return false;
    last_offset_ = offset_;
    settled_ = time_ + offset_;
    if (source_ && (source_ != result.source || result.time < time_)) {
      offset_ += time_ - result.time + between_scenes;
      ++scene_;
    }
    source_ = result.source;
    frame_ = result.frame;
    time_ = result.time;
    return true;
  }

  std::int64_t scene() const { return scene_; }
  double now() const { return time_ + offset_; }

  /// That of the frame before, whose events have all been told.
  double settled() const { return settled_; }

  /// A scene's first frame also brings the events that end the last scene, with that one's last frame.
  double time_of(const Event& event) const {
    return event.result.time + (is_present(event.result) ? offset_ : last_offset_);
  }

 private:
  bool is_present(const Result& result) const {
    return source_ == result.source && frame_ == result.frame && time_ == result.time;
  }

  std::optional<std::string> source_;
  std::int64_t frame_ = 0;
  std::int64_t scene_ = 0;
  double time_ = 0;
  double offset_ = 0;
  double last_offset_ = 0;
  double settled_ = 0;
};

class ClipSink : public Sink {
 public:
  ClipSink(const Location& sink, const SinkContext& context)
      : context_(context), names_(sink.text, context.guard, context.streams, true) {
    prepare_folder(sink.text, context.liveness);
    auto writer = std::make_unique<ClipWriter>(sink.text, context);
    writer_ = writer.get();
    queue_ = behind_queue(std::move(writer), sink.text, {}, context);
    for (const StreamInfo* stream : context.streams) ClipSink::add(*stream);
  }

  bool is_full(const StreamInfo& stream) const override { return queue_->is_full(stream); }

  void add(const StreamInfo& stream) override {
    if (!stream.options().events || !stream.plan.stills.empty()) return;
    const auto recorder = std::make_shared<ClipRecorder>(stream, limits_for(stream.options()));
    if (stream.options().blur.empty()) stream.packets = recorder;
    writer_->watch(stream, recorder);
    recordings_.emplace(&stream, Recording{recorder});
  }

  void write(const Result& result, const Origin& origin) override {
    const auto found = recordings_.find(&origin.stream);
    if (found == recordings_.end()) return;
    auto& [recorder, clock, has_video] = found->second;
    has_video = !origin.still && !result.picture.empty();
    if (origin.is_listed) {
      context_.guard.expect_more_inputs();
      recorder->give_up();  // The reader may be in the next file already.
    }
    if (!has_video || !clock.step(result)) return;
    recorder->advance(clock.settled(), result.picture.size);
    if (!recorder->needs_pictures()) return;
    Frame picture = result.picture;
    picture.time = result.time;
    queue_->write({.frame = clock.scene(),
                   .time = origin.stream.is_camera() ? seconds_of(origin.arrived) : clock.now(),
                   .picture = picture,
                   .attachment = result.attachment},
                  origin);
  }

  fs::path plan_clip(const PendingEvent& pending, const StreamInfo& stream) override {
    const auto found = recordings_.find(&stream);
    if (found == recordings_.end() || !found->second.has_video) return {};
    const Event& event = pending.event;
    const double told = stream.is_camera() ? arrival_of(event.result) : found->second.clock.time_of(event);
    const double moment = told - std::min(delay_of(event), longest_delay(stream.options()));
    const PipelineOptions& options = context_.options;
    fs::path file = found->second.recorder->plan(
        {moment - options.clip_before, moment, told + options.clip_after},
        [&] { return names_.for_clip(event.result, stream, context_.liveness.is_live()); });
    writer_->expect_clip(stream);
    return file;
  }

  /// So that the file is there before other sinks name it.
  void write_event(const PendingEvent& pending, const StreamInfo& stream) override {
    if (!pending.event.clip.empty()) queue_->write_event({}, stream);
  }

  void flush() override { queue_->flush(); }
  void end(const StreamInfo& stream) override {
    if (recordings_.erase(&stream) > 0) queue_->end(stream);
  }
  void wind_down(const RunEnd& run_end) override { queue_->wind_down(run_end); }
  void finish(const RunEnd& run_end) override { queue_->finish(run_end); }

 private:
  struct Recording {
    std::shared_ptr<ClipRecorder> recorder{};
    SceneClock clock{};
    bool has_video = false;
  };

  static double longest_delay(const SourceOptions& source) {
    return std::max(source.gone_after, source.appear_after) + 1;
  }

  static double arrival_of(const Result& result) {
    const double now =
        std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
    return seconds_of(Clock::now()) - (now - result.clock.value_or(now));
  }

  ClipRecorder::Limits limits_for(const SourceOptions& source) const {
    const PipelineOptions& options = context_.options;
    const double lead = options.clip_before + longest_delay(source);
    constexpr int clips_in_a_limit = 10;  // One that is still open cannot be deleted.
    return {.lead = lead,
            .longest = std::max(longest_shared_clip, 2 * (lead + options.clip_after)),
            .largest = options.keep_size > 0 ? static_cast<std::size_t>(options.keep_size / clips_in_a_limit)
                                             : std::numeric_limits<std::size_t>::max()};
  }

  const SinkContext& context_;
  MediaNames names_;
  ClipWriter* writer_ = nullptr;  // The queue's.
  SinkPtr queue_;
  std::map<const StreamInfo*, Recording> recordings_;
};

std::string clips_folder(const PipelineOptions& options) {
  return options.clips.empty() ? std::string() : (options.clips / "").string();
}

void check_clips(const Location& sink, const SinkContext& context) {
  const PipelineOptions& options = context.options;
  for (const double side : {options.clip_before, options.clip_after}) {
    if (!(side >= 0 && side <= longest_clip_side))
      fail_usage("clip_before and clip_after must be from 0 to {} seconds; to record all, use -o FOLDER/",
                 longest_clip_side);
  }
  if (is_url(options.clips.native()) || lacks_scheme(options.clips.native()))
    fail_usage("clips go into a folder, and not to an address; name one, as with --clips clips/");
  check_output_folder(sink.text, "clips");
  context.guard.check_folder(sink.text);
  about(sink.text, media::codecs);
}

}  // namespace

SinkFactory clips_sink() {
  return {.rank = Rank::path,
          .from_options = clips_folder,
          .check = check_clips,
          .open = make_sink<ClipSink>,
          .queue = std::nullopt};
}

}  // namespace inferry::pipeline
