#include "ffmpeg/writing/packet_writer.h"

#include <algorithm>
#include <cmath>

#include "ffmpeg/writing/mp4_file.h"
#include "ffmpeg/writing/packet_tap.h"

namespace inferry::media::ffmpeg {
namespace {

class PictureEncoder : public PacketEncoder {
 public:
  PictureEncoder(Size size, std::shared_ptr<PacketSink> sink) : encoder_(size) {
    const Owned<AVFormatContext> scratch = own(avformat_alloc_context());
    encoder_.add_track(*scratch);
    tap_.emplace(*scratch->streams[0], std::move(sink));
  }

  void encode(const Frame* rgb, double time) override {
    encoder_.encode(rgb, [&](AVPacket& packet) { tap_->take(packet, time); });
  }

 private:
  VideoEncoder encoder_;
  std::optional<PacketTap> tap_;
};

class PacketCopier : public PacketWriter {
 public:
  PacketCopier(const fs::path& path, const Packet& first, Size stored, std::string_view mark)
      : file_(path, mark,
              [&](AVFormatContext& format) {
                static_cast<const CopiedTrack&>(*first.track).add_to(format, *first.bytes, stored);
              }),
        last_(first),
        shift_(-first.dts),
        first_pts_(first.pts) {}

  void write(const Packet& packet) override {
    follow(packet);
    if (packet.pts < first_pts_)
      return;  // In an open group of pictures, it needs frames from before the key.
    const Owned<AVPacket> copy = own(av_packet_alloc());
    check(av_new_packet(copy.get(), static_cast<int>(packet.bytes->size())), "allocate a packet");
    std::ranges::copy(*packet.bytes, copy->data);
    copy->pts = packet.pts + shift_;
    copy->dts = packet.dts + shift_;
    copy->flags = packet.is_key ? AV_PKT_FLAG_KEY : 0;
    file_.write(*copy);
    last_ = packet;
    if (++count_ == 2) file_.end_fragment();  // Until it has one, the file does not play.
  }

  void flush(const Packet* next) override {
    if (next != nullptr && next->track == last_.track) file_.release_held(next->dts + shift_);
    file_.end_fragment();
  }

  void finish() override { file_.finish(); }

 private:
  /// After a camera has been called again, the last picture stands for as long as it was away.
  void follow(const Packet& packet) {
    if (packet.track == last_.track) return;
    const double away = std::clamp(packet.time - last_.time, 0.5, 3600.0);
    shift_ += last_.pts + std::llround(away * VideoEncoder::ticks_per_second) - packet.dts;
    first_pts_ = packet.pts;
  }

  Mp4File file_;
  Packet last_;
  std::int64_t shift_;
  std::int64_t first_pts_;  // Of this track.
  std::int64_t count_ = 0;
};

}  // namespace

std::unique_ptr<PacketEncoder> open_packet_encoder(Size size, std::shared_ptr<PacketSink> sink) {
  return std::make_unique<PictureEncoder>(size, std::move(sink));
}

std::unique_ptr<PacketWriter> open_packet_writer(const fs::path& path, const Packet& first, Size stored,
                                                 std::string_view mark) {
  return std::make_unique<PacketCopier>(path, first, stored, mark);
}

}  // namespace inferry::media::ffmpeg
