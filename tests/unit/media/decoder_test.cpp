#include "ffmpeg/decoding/decoder.h"

#include <gmock/gmock.h>

namespace inferry::media::ffmpeg {
namespace {

/// Raw frames of one grey pixel, timed in tenths of a second.
class ScriptedTrack : public PacketSource {
 public:
  struct Step {
    std::int64_t pts = AV_NOPTS_VALUE;
    int flags = AV_PKT_FLAG_KEY;
  };

  explicit ScriptedTrack(std::deque<Step> steps) : steps_(std::move(steps)) {}

  AVPacket* read() override {
    if (steps_.empty()) return nullptr;
    av_packet_unref(packet_.get());
    check(av_new_packet(packet_.get(), 1), "make a packet");
    packet_->pts = packet_->dts = steps_[0].pts;
    packet_->flags = steps_[0].flags;
    steps_.pop_front();
    return packet_.get();
  }
  bool stopped() const override { return false; }
  void check_whole(std::int64_t /*frames*/, const std::string& damage) const override { found = damage; }

  /// The frames' times, where the frame rate is 2.
  std::vector<double> decode(const char* container = "matroska") {
    const Owned<AVFormatContext> format = own(avformat_alloc_context());
    AVStream& track = *avformat_new_stream(format.get(), nullptr);
    format->iformat = av_find_input_format(container);
    track.time_base = {1, 10};
    track.codecpar->codec_type = AVMEDIA_TYPE_VIDEO;
    track.codecpar->codec_id = AV_CODEC_ID_RAWVIDEO;
    track.codecpar->format = AV_PIX_FMT_GRAY8;
    track.codecpar->width = track.codecpar->height = 1;
    Decoder decoder(*format, track, {});
    format->iformat = nullptr;  // It was never opened, and so must not be closed.
    std::vector<double> times;
    while (decoder.next(*this) != nullptr) times.push_back(decoder.advance_time(2));
    return times;
  }

  mutable std::string found = "it was not asked";

 private:
  std::deque<Step> steps_;
  Owned<AVPacket> packet_ = own(av_packet_alloc());
};

TEST(Decoder, GoesOnAtTheFrameRateWhereTimestampsAreMissingOrJumpBack) {
  ScriptedTrack track({{70}, {71}, {}, {20}, {23}});
  EXPECT_THAT(track.decode(), testing::Pointwise(testing::DoubleNear(1e-9), {0.0, 0.1, 0.6, 1.1, 1.4}));
  EXPECT_EQ(track.found, "");
}

TEST(Decoder, TellsAJointOfTransportStreamsFromDamage) {
  const auto damage_in = [](const char* container) {
    ScriptedTrack track({{0}, {1, AV_PKT_FLAG_CORRUPT}, {2}});
    EXPECT_EQ(track.decode(container).size(), 3);
    return track.found;
  };
  EXPECT_EQ(damage_in("matroska"), "a frame is incomplete");
  EXPECT_EQ(damage_in("mpegts"), "");
  EXPECT_EQ(damage_in("hls"), "");
}

TEST(Decoder, FindsFaultWithATrackOfNoFrames) {
  ScriptedTrack track({});
  EXPECT_THAT(track.decode(), testing::IsEmpty());
  EXPECT_EQ(track.found, "it has no frames");
}

}  // namespace
}  // namespace inferry::media::ffmpeg
