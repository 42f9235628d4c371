#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "media/drawing/annotate.h"
#include "media/module/media.h"
#include "media/pictures/image.h"
#include "media/provenance.h"
#include "media/video_size.h"
#include "sinks/media_files/media_names.h"
#include "sinks/media_files/retention.h"

namespace inferry::pipeline {
namespace {

using media::Provenance;

bool has_limits(const std::string& path, const SinkContext& context) {
  return names_a_folder(path) && (context.options.keep_size > 0 || context.options.keep_for > 0);
}

/// Annotated pictures and videos: in one file, in numbered ones after it, or in a folder by their sources'
/// names.
class MediaSink : public Sink {
 public:
  MediaSink(const Location& sink, const SinkContext& context)
      : names_(sink.text, context.guard, context.streams, has_limits(sink.text, context)),
        guard_(context.guard),
        liveness_(context.liveness),
        gate_(context.gate) {
    if (names_.is_folder()) retention_ = Retention::of(sink.text, context.options);
    for (const StreamInfo* stream : context.streams) MediaSink::add(*stream);
    prepare_folder(names_.is_folder() ? names_.path() : names_.path().parent_path(), liveness_);
  }

  void add(const StreamInfo& stream) override {
    const SourceOptions& options = stream.options();
    if (!names_.is_folder() || retention_ || !stream.plan.is_camera || options.events ||
        options.max_frames > 0)
      return;
    log::warning(
        "{}: it is written to {} as one video, which grows for as long as it runs; set keep_size or keep_for "
        "to limit the folder, or events for a picture of each object instead",
        stream.name(), names_.path().string());
  }

  bool takes_result(const Result& /*result*/, const StreamInfo& stream) const override {
    return !stream.options().events || is_video();
  }
  bool takes_events() const override { return false; }
  bool saves_event_pictures() const override { return !is_video(); }

  void write(const Result& result, const Origin& origin) override {
    const StreamInfo& stream = origin.stream;
    check_picture(result);
    if (origin.is_listed) guard_.expect_more_inputs();
    if (!takes_result(result, stream)) return;
    if (names_.is_folder() ? !origin.still : is_video()) return write_frame(result, origin);
    const std::string bytes =
        encoded(result, false, stream.is_live() ? Provenance::recording : Provenance::result);
    save(names_.for_picture(result, stream), bytes, stream);
  }

  /// An object has one file, which gets its best picture when it has gone. Each event of a line or
  /// zone has its own.
  fs::path save_picture(const PendingEvent& pending, const StreamInfo& stream) override {
    if (is_video()) return {};
    const Event event = pending.with_picture();
    fs::path file = event_files_[event.id];
    if (event.kind == Event::Kind::gone || file.empty()) event_files_.erase(event.id);
    check_picture(event.result);
    const std::string bytes =
        encoded(event.result, true, stream.is_live() ? Provenance::recording : Provenance::unknown);
    if (file.empty()) file = names_.for_event(event, stream);
    save(file, bytes, stream);
    if (event.kind == Event::Kind::appeared) event_files_[event.id] = file;
    return file;
  }

  void flush() override {
    if (retention_ && liveness_.is_live()) retention_->enforce();
  }

  void end(const StreamInfo& stream) override {
    const auto ended = videos_.extract(&stream);
    if (!ended) return;
    for (auto& [model, video] : ended.mapped()) close(video);
  }

  void finish(const RunEnd& /*end*/) override {
    std::exception_ptr failure;
    while (!videos_.empty()) {
      try {
        end(*videos_.begin()->first);
      } catch (const Error&) {
        failure = std::current_exception();  // The other videos must still be closed.
      }
    }
    flush();
    if (failure) std::rethrow_exception(failure);
  }

 private:
  struct Video {
    std::string source{};
    Size size{};
    fs::path file{};
    std::unique_ptr<media::VideoWriter> writer{};
    bool is_segment = false;
    double start = 0;
    int frames = 0;

    // Setting up an encoder for each frame, only to fail again, would take the model's time.
    std::exception_ptr failure{};
    Clock::time_point next_attempt{};
  };

  bool is_video() const { return !names_.is_folder() && extension_of(names_.path()) == ".mp4"; }

  void check_picture(const Result& result) const {
    if (can_be_drawn(result)) return;
    fail_usage("{}: {} gives no picture to draw on; write its results to a .jsonl file",
               names_.path().string(), result.source);
  }

  std::string encoded(const Result& result, bool is_event, Provenance provenance) const {
    const CpuGate::Turn turn(gate_, 1);
    const Frame rgb = annotated(result, annotated_size(result));
    const fs::path kind = "picture" + names_.picture_extension(result, is_event);
    return media::with_mark(about(names_.path().string(), [&] { return media::encode_image(kind, rgb); }),
                            provenance);
  }

  void save(const fs::path& file, const std::string& bytes, const StreamInfo& stream) {
    write_file(file, bytes);
    if (retention_ && stream.is_live()) retention_->note(file);
  }

  /// Without `is_sound`, it is left as far as it has come.
  void close(Video& video, bool is_sound = true) {
    const std::unique_ptr<media::VideoWriter> writer = std::move(video.writer);
    if (video.is_segment) retention_->note(video.file);
    if (writer && is_sound) writer->finish();
    if (video.is_segment) retention_->note(video.file);
  }

  void write_frame(const Result& result, const Origin& origin) {
    Video& video = videos_[&origin.stream][result.model];
    if (video.failure && Clock::now() < video.next_attempt) std::rethrow_exception(video.failure);
    try {
      add_frame(video, result, origin);
    } catch (const Error&) {
      close(video, false);
      video.failure = std::current_exception();
      video.next_attempt = Clock::now() + std::chrono::seconds(1);
      throw;
    }
  }

  void add_frame(Video& video, const Result& result, const Origin& origin) {
    const StreamInfo& stream = origin.stream;
    const std::string source = origin.still ? "" : result.source;
    const CpuGate::Turn turn(gate_, 1);
    if (!video.writer || video.source != source ||
        (video.is_segment && retention_->ends_segment(video.file, result.time - video.start))) {
      close(video);
      video = {.source = source,
               .size = media::video_size_for(annotated_size(result)),
               .file = names_.for_video(result, stream),
               .is_segment = retention_ && stream.is_live(),
               .start = result.time};
      video.writer = media::codecs().write_mp4(
          video.file, video.size,
          media::mark_box(stream.is_live() ? Provenance::recording : Provenance::result));
    }
    Frame frame = annotated(result, video.size);
    frame.time = origin.still ? video.frames / stills_a_second : result.time;
    video.writer->write(frame);
    ++video.frames;
    if (video.is_segment) retention_->note(video.file, true);
  }

  MediaNames names_;
  OutputGuard& guard_;
  const Liveness& liveness_;
  CpuGate* gate_;
  std::shared_ptr<Retention> retention_;
  std::map<const StreamInfo*, std::map<std::string, Video>> videos_;  // By stream and model.
  std::map<std::string, fs::path> event_files_;                       // By the events' id.
};

bool is_media(const Location& sink, const Models& /*models*/) {
  return names_a_folder(sink.text) || media::can_write_image(sink.text) || extension_of(sink.text) == ".mp4";
}

void claim_media(const Location& sink, const SinkContext& context) {
  if (names_a_folder(sink.text)) return context.guard.check_folder(sink.text);
  context.guard.name(sink.text);
  if (extension_of(sink.text) == ".mp4" || extension_of(sink.text) == ".png") about(sink.text, media::codecs);
  const auto lacks_events = [](const StreamInfo* stream) { return !stream->options().events; };
  if (!context.liveness.is_live() &&
      (extension_of(sink.text) == ".mp4" || std::ranges::any_of(context.streams, lacks_events)))
    context.guard.will_replace(sink.text);
}

}  // namespace

SinkFactory media_files_sink() {
  return {.rank = Rank::path,
          .forms = "a folder/, a .jpg, .png or .mp4 file",
          .accepts = is_media,
          .check = claim_media,
          .open = make_sink<MediaSink>,
          .only_draws = true};
}

}  // namespace inferry::pipeline
