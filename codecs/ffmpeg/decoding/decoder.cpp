#include "ffmpeg/decoding/decoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace inferry::media::ffmpeg {

using namespace std::string_view_literals;

Decoder::Decoder(const AVFormatContext& container, const AVStream& track, const Decoding& decoding)
    : codec_(track, decoding, Codec::Use::recording),
      tick_(av_q2d(track.time_base)),
      is_video_(track.codecpar->codec_type == AVMEDIA_TYPE_VIDEO),
      is_transport_stream_(container.iformat->name == "mpegts"sv || container.iformat->name == "hls"sv),
      tap_(track, is_video_ ? decoding.packets : nullptr),
      skipper_(track, [this, by_time = decoding.is_needless](double earlier, double later) {
        return by_time && origin_ && by_time(earlier - *origin_, later - *origin_);
      }) {}

void Decoder::note_damage(std::string cause) {
  if (damage_.empty()) damage_ = std::move(cause);
}

void Decoder::note_flags(const AVPacket& packet) {
  const bool is_key = (packet.flags & AV_PKT_FLAG_KEY) != 0;
  if (packets_++ == 0) starts_at_key_ = is_key;
  // Where transport streams were joined, their counters jump just before a key frame, and nothing is missing.
  if (is_transport_stream_ && is_key && incomplete_at_ && packets_ - *incomplete_at_ <= 2)
    incomplete_at_.reset();
  if ((packet.flags & AV_PKT_FLAG_CORRUPT) != 0 && !incomplete_at_ && (starts_at_key_ || frames_ > 0))
    incomplete_at_ = packets_;
}

/// What its frame's will be, unless the timestamps have just jumped back.
double Decoder::time_of(const AVPacket& packet) const {
  const std::int64_t stamp = packet.pts != AV_NOPTS_VALUE ? packet.pts : packet.dts;
  return origin_ && stamp != AV_NOPTS_VALUE ? std::max(static_cast<double>(stamp) * tick_ - *origin_, time_)
                                            : time_;
}

void Decoder::send(AVPacket* packet) {
  draining_ = packet == nullptr;
  if (!draining_ && is_video_) {
    note_flags(*packet);
    tap_.take(*packet, time_of(*packet));
    if (codec_.is_software() && skipper_.skips(*packet)) return;
  }
  take_logged_error();
  if (const int status = codec_.send(packet); status < 0) note_damage(describe_status(status));
}

const AVFrame* Decoder::next_decoded(PacketSource& packets) {
  constexpr int most_errors_in_a_row = 64;
  for (int errors = 0; !packets.stopped();) {
    const int status = codec_.receive(*frame_);
    if (status >= 0) {
      // A recording of a stream starts between key frames, which is no fault.
      if (frames_ == 0 && !starts_at_key_) damage_.clear();
      skipper_.note_shown(*frame_);
      const std::int64_t number = frames_ + skipper_.due();
      if (frame_->decode_error_flags != 0) note_damage(fmt::format("frame {} has errors", number));
      return frame_.get();
    }
    if (status != AVERROR(EAGAIN) && status != AVERROR_EOF) {
      note_damage(describe_status(status));
      if (++errors < most_errors_in_a_row) continue;  // Good frames may wait behind a bad one.
    }
    if (draining_) break;
    errors = 0;
    send(packets.read());
  }
  skipper_.note_end();
  return nullptr;
}

const AVFrame* Decoder::next(PacketSource& packets) {
  if (!holds_frame_ && !has_ended_) {
    holds_frame_ = next_decoded(packets) != nullptr;
    has_ended_ = !holds_frame_;
  }
  if (skipper_.due() > 0) {
    ++frames_;
    stamp_ = skipper_.take_due();
    return undecoded_.get();
  }
  if (std::exchange(holds_frame_, false)) {
    ++frames_;
    stamp_ = frame_->best_effort_timestamp;
    return frame_.get();
  }
  if (incomplete_at_) note_damage("a frame is incomplete");
  if (frames_ == 0) note_damage("it has no frames");
  packets.check_whole(frames_, damage_);
  return nullptr;
}

double Decoder::advance_time(double frame_rate) {
  const double expected = frames_ > 1 ? time_ + 1 / frame_rate : 0;
  if (stamp_ == AV_NOPTS_VALUE) return time_ = expected;
  const double stamp = static_cast<double>(stamp_) * tick_;
  if (!origin_ || stamp - *origin_ < time_) origin_ = stamp - expected;
  return time_ = stamp - *origin_;
}

}  // namespace inferry::media::ffmpeg
