#include "sinks/clips/clip_writer.h"

#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "media/drawing/annotate.h"
#include "media/module/media.h"
#include "media/provenance.h"
#include "media/video_size.h"

namespace inferry::pipeline {
namespace {

class EncodedPackets : public media::PacketSink {
 public:
  explicit EncodedPackets(std::shared_ptr<ClipRecorder> recorder) : recorder_(std::move(recorder)) {}

  void add(media::Packet packet) override { recorder_->add_encoded(std::move(packet)); }
  void give_up() override {
    fail("this FFmpeg's encoder gives no video that suits a clip; install one with libx264");
  }

 private:
  const std::shared_ptr<ClipRecorder> recorder_;
};

}  // namespace

ClipWriter::ClipWriter(const fs::path& folder, const SinkContext& context)
    : liveness_(context.liveness), gate_(context.gate), retention_(Retention::of(folder, context.options)) {}

void ClipWriter::watch(const StreamInfo& stream, std::shared_ptr<ClipRecorder> recorder) {
  const std::lock_guard lock(mutex_);
  channels_.emplace(&stream, Channel{stream, std::move(recorder)});
}

void ClipWriter::expect_clip(const StreamInfo& stream) {
  const std::lock_guard lock(mutex_);
  with_clips_.insert(&stream);
}

ClipWriter::Channel* ClipWriter::find(const StreamInfo& stream) {
  const std::lock_guard lock(mutex_);
  const auto found = channels_.find(&stream);
  return found == channels_.end() ? nullptr : &found->second;
}

void ClipWriter::write(const Result& result, const Origin& origin) {
  Channel& channel = *find(origin.stream);
  const CpuGate::Turn turn(gate_, 1);
  if (!channel.encoder || channel.scene != result.frame) {
    if (const auto last = std::move(channel.encoder)) last->encode(nullptr, channel.time);
    channel.scene = result.frame;
    channel.size = media::video_size_for(result.picture.upright_size());
    channel.encoder =
        media::codecs().encode_packets(channel.size, std::make_shared<EncodedPackets>(channel.recorder));
  }
  const Frame rgb = annotated({.picture = result.picture}, channel.size);  // With nothing to draw.
  channel.time = result.time;
  channel.encoder->encode(&rgb, result.time);
}

void ClipWriter::write_cut(Channel& channel, const ClipRecorder::Cut& cut) {
  if (cut.has_hole && !std::exchange(has_warned_, true))
    log::warning("{}: some of it is missing, for it could not be written in time; check the disk",
                 cut.file.string());
  std::unique_ptr<media::PacketWriter>& file = channel.files[cut.file];
  if (!file && cut.packets.empty()) return;
  if (!file) {
    const auto provenance =
        channel.stream.is_live() ? media::Provenance::recording : media::Provenance::result;
    file = media::codecs().write_packets(cut.file, cut.packets[0], cut.stored, media::mark_box(provenance));
  }
  for (const media::Packet& packet : cut.packets) file->write(packet);
  if (cut.is_last) return file->finish();
  if (cut.pauses) file->flush(cut.next ? &*cut.next : nullptr);
}

void ClipWriter::write_clips(Channel& channel, bool is_last) {
  for (const ClipRecorder::Cut& cut : channel.recorder->take(is_last)) {
    bool is_open = !cut.is_last;
    try {
      about(cut.file.string(), [&] { write_cut(channel, cut); });
    } catch (const Error&) {
      failure_ = std::current_exception();
      channel.recorder->cancel(cut.file);
      is_open = false;
    }
    if (!is_open) channel.files.erase(cut.file);
    if (retention_ && channel.stream.is_live()) retention_->note(cut.file, is_open);
  }
}

void ClipWriter::rethrow_failure() {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ClipWriter::flush() {
  std::vector<Channel*> busy;
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(with_clips_,
                  [&](const StreamInfo* stream) { return !channels_.at(stream).recorder->has_clips(); });
    for (const StreamInfo* stream : with_clips_) busy.push_back(&channels_.at(stream));
  }
  for (Channel* channel : busy) write_clips(*channel, false);
  if (retention_ && liveness_.is_live()) retention_->enforce();
  rethrow_failure();
}

void ClipWriter::close(Channel& channel) {
  try {
    if (channel.encoder) channel.encoder->encode(nullptr, channel.time);
  } catch (const Error&) {
    failure_ = std::current_exception();
  }
  write_clips(channel, true);
  channel.encoder.reset();
  const std::lock_guard lock(mutex_);
  const StreamInfo* stream = &channel.stream;
  with_clips_.erase(stream);
  channels_.erase(stream);
}

void ClipWriter::end(const StreamInfo& stream) {
  if (Channel* channel = find(stream)) close(*channel);
  rethrow_failure();
}

void ClipWriter::finish(const RunEnd& /*end*/) {
  while (!channels_.empty()) close(channels_.begin()->second);  // No source joins any more.
  flush();
}

}  // namespace inferry::pipeline
