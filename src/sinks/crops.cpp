// Each object as a picture of its own, in a folder for its class.
#include "core/error.h"
#include "sinks/datasets/clean_pictures.h"
#include "sinks/datasets/labelling.h"

namespace inferry::pipeline {
namespace {

class CropSink : public Sink {
 public:
  CropSink(const Location& sink, const SinkContext& context)
      : pictures_(sink.argument, context, Retention::Layout{.has_subfolders = true}) {
    check_for_objects(sink, context.models);
    prepare_folder(sink.argument, context.liveness);
  }

  bool takes_result(const Result& result, const StreamInfo& stream) const override {
    return !stream.options().events && !result.still &&
           !(result.detections.empty() && result.segments.empty());
  }
  bool needs_event_pictures() const override { return true; }

  void write(const Result& result, const Origin& origin) override {
    if (!takes_result(result, origin.stream)) return;
    int number = 0;
    for (const Detection& object : objects_in(result)) save(result, origin, object, ++number);
  }

  /// An object has one crop, of its best moment.
  void write_event(const PendingEvent& pending, const StreamInfo& stream) override {
    if (pending.event.kind != Event::Kind::gone || !pending.snapshot) return;
    const Result result = pending.with_picture().result;
    for (const Detection& object : objects_in(result)) save(result, {stream}, object, 1);
  }

  void flush() override { pictures_.keep_limits(); }

 private:
  void save(const Result& result, const Origin& origin, const Detection& object, int number) {
    const std::string detail = fmt::format("-{}", object.track.value_or(number));
    pictures_.save(pictures_.name(result, origin, detail, object.label), result.picture, origin.stream,
                   &object);
  }

  CleanPictures pictures_;
};

void check_crops(const Location& sink, const SinkContext& context) {
  if (sink.argument.empty()) fail_usage("{}: it names no folder; write it as crops:FOLDER/", sink.text);
  check_output_folder(sink.argument, "crops");
  context.guard.check_folder(sink.argument);
}

}  // namespace

SinkFactory crops_sink() {
  return {.rank = Rank::prefix,
          .forms = "crops:FOLDER/",
          .accepts = [](const Location& sink, const Models&) { return sink.text.starts_with("crops:"); },
          .check = check_crops,
          .open = make_sink<CropSink>,
          .only_draws = true};
}

}  // namespace inferry::pipeline
