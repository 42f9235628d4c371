// NAME or NAME:ARGUMENT is a plugin's sink.
#include <deque>
#include <set>
#include <utility>

#include "pipeline/stages/sink.h"

namespace inferry::pipeline {
namespace {

/// Borrows the detections' masks.
class PluginParts {
 public:
  explicit PluginParts(const std::vector<Detection>& detections) {
    static const Mask none;
    for (const Detection& found : detections) {
      std::vector<inferry_keypoint>& points = keypoints_.emplace_back();
      for (const Keypoint& point : found.keypoints) points.push_back({point.x, point.y, point.score});
      const Mask& mask = found.mask ? *found.mask : none;
      parts_.push_back({sizeof(inferry_parts), points.data(), points.size(), mask.runs.data(),
                        mask.runs.size(), mask.size.width, mask.size.height});
      pointers_.push_back(&parts_.back());
    }
  }

  const inferry_parts* const* data() const { return pointers_.data(); }

 private:
  std::deque<std::vector<inferry_keypoint>> keypoints_;
  std::deque<inferry_parts> parts_;
  std::vector<const inferry_parts*> pointers_;
};

class PluginSink : public Sink {
 public:
  PluginSink(const Location& sink, const SinkContext& context) {
    const auto own = provided_by(context.models, &Plugin::sinks, sink.prefix).at(0);
    host_ = own.host(context.instance, &context.stop);
    table_ = own.table;
    if (table_->open != nullptr)
      host_->check(table_->open(host_.get(), sink.argument.c_str(), &state_), "open");
  }
  PluginSink(const PluginSink&) = delete;
  PluginSink& operator=(const PluginSink&) = delete;
  ~PluginSink() override { close(); }

  bool takes_result(const Result& result, const StreamInfo& stream) const override {
    return !stream.options().events || is_own(result);
  }
  bool needs_event_pictures() const override { return true; }

  void write(const Result& result, const Origin& origin) override {
    if (is_own(result)) own_streams_.insert(&origin.stream);
    if (!gets_events(origin.stream)) pass(result, result.to_json());
  }
  void write_event(const PendingEvent& event, const StreamInfo& stream) override {
    if (gets_events(stream)) pass(event.with_picture().result, event.event.to_json());
  }
  void end(const StreamInfo& stream) override { own_streams_.erase(&stream); }
  void finish(const RunEnd& /*end*/) override { host_->check(close(), "close"); }

 private:
  bool is_own(const Result& result) const { return attached_by(host_->plugin, result.attachment) != nullptr; }

  /// A plugin counts on what its own source attached, which no event has.
  bool gets_events(const StreamInfo& stream) const {
    return stream.options().events && !own_streams_.contains(&stream);
  }

  void pass(const Result& result, const std::string& json) {
    std::vector<inferry_detection> detections;
    for (const Detection& found : result.detections) {
      const Box& box = found.box;
      detections.push_back(
          {found.label.c_str(), found.class_id, found.score, box.x1, box.y1, box.x2, box.y2});
    }
    std::vector<inferry_class> classes;
    for (const auto& [label, class_id, score] : result.classes)
      classes.push_back({label.c_str(), class_id, score});
    const std::vector<inferry_tensor> outputs = to_c<Tensor>(result.outputs);
    const PluginParts parts(result.detections);
    const inferry_result view{.struct_size = sizeof(inferry_result),
                              .source = result.source.c_str(),
                              .frame = result.frame,
                              .time = result.time,
                              .runtime = result.runtime.c_str(),
                              .json = json.c_str(),
                              .picture = to_c(result.picture),
                              .detections = detections.data(),
                              .detection_count = detections.size(),
                              .classes = classes.data(),
                              .class_count = classes.size(),
                              .outputs = outputs.data(),
                              .output_count = outputs.size(),
                              .data = attached_by(host_->plugin, result.attachment),
                              .parts = parts.data()};
    host_->check(table_->write(host_.get(), state_, &view), "write");
  }

  int close() {
    return std::exchange(closed_, true) || table_->close == nullptr ? INFERRY_OK
                                                                    : table_->close(host_.get(), state_);
  }

  std::unique_ptr<PluginHost> host_;
  const inferry_sink* table_;
  void* state_ = nullptr;
  bool closed_ = false;
  std::set<const StreamInfo*> own_streams_;
};

bool is_plugin_sink(const Location& sink, const Models& models) {
  return !provided_by(models, &Plugin::sinks, sink.prefix).empty();
}

/// Only the plugin knows whether its argument is a path. If something is there, it is taken for one.
void check_plugin_path(const Location& sink, const SinkContext& context) {
  if (is_folder(sink.argument)) context.guard.check_folder(sink.argument);
  if (is_file(sink.argument)) context.guard.check_file(sink.argument);
}

}  // namespace

SinkFactory plugin_sink() {
  return {.rank = Rank::plugin,
          .accepts = is_plugin_sink,
          .check = check_plugin_path,
          .open = make_sink<PluginSink>};
}

}  // namespace inferry::pipeline
