#pragma once

#include "pipeline/stages/sink.h"
#include "sinks/clips/clip_recorder.h"
#include "sinks/media_files/retention.h"

namespace inferry::pipeline {

/// The slow half of clips, which stands behind a queue: it encodes pictures, and writes the files.
/// A result that it gets has its recorder's `time`, and as its `frame` the number of its scene.
class ClipWriter : public Sink {
 public:
  ClipWriter(const fs::path& folder, const SinkContext& context);

  // Any thread may call these two.
  void watch(const StreamInfo& stream, std::shared_ptr<ClipRecorder> recorder);
  void expect_clip(const StreamInfo& stream);

  void write(const Result& result, const Origin& origin) override;
  void write_event(const PendingEvent& /*event*/, const StreamInfo& /*stream*/) override { flush(); }
  void flush() override;
  void end(const StreamInfo& stream) override;
  void finish(const RunEnd& /*end*/) override;

 private:
  struct Channel {
    const StreamInfo& stream;
    std::shared_ptr<ClipRecorder> recorder;
    std::unique_ptr<media::PacketEncoder> encoder{};
    Size size{};
    std::int64_t scene = 0;
    double time = 0;
    std::map<fs::path, std::unique_ptr<media::PacketWriter>> files{};
  };

  Channel* find(const StreamInfo& stream);
  void write_clips(Channel& channel, bool is_last);
  void write_cut(Channel& channel, const ClipRecorder::Cut& cut);
  void close(Channel& channel);
  void rethrow_failure();

  const Liveness& liveness_;
  CpuGate* gate_;
  const std::shared_ptr<Retention> retention_;
  std::mutex mutex_;  // For the next two, but not for what a channel holds.
  std::map<const StreamInfo*, Channel> channels_;
  std::set<const StreamInfo*> with_clips_;
  std::exception_ptr failure_;  // One clip's failure must not cost the others.
  bool has_warned_ = false;
};

}  // namespace inferry::pipeline
