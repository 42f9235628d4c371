#include "ffmpeg/writing/packet_tap.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace inferry::media::ffmpeg {
namespace {

constexpr int most_reordering = 16;  // By H.264 and H.265.

std::int64_t to_ticks(double seconds) {
  constexpr double centuries = 1e10;
  return std::llround(std::clamp(seconds, -centuries, centuries) * VideoEncoder::ticks_per_second);
}

}  // namespace

PacketTap::PacketTap(const AVStream& track, std::shared_ptr<PacketSink> sink, bool has_stamps)
    : sink_(std::move(sink)),
      tick_(av_q2d(track.time_base)),
      has_stamps_(has_stamps),
      // A short look at a stream may not have shown its deepest.
      reordering_(
          track.codecpar->video_delay > 0 ? std::clamp(track.codecpar->video_delay, 2, most_reordering) : 0) {
  if (!sink_) return;
  track_ = std::make_shared<CopiedTrack>(track);
  if (!track_->suits_mp4() || (reordering_ > 0 && !has_stamps)) give_up();
}

void PacketTap::give_up() { std::exchange(sink_, nullptr)->give_up(); }

void PacketTap::note_new_parameters(const AVPacket& packet) {
  for (const AVPacketSideData& side : std::span(packet.side_data, packet.side_data_elems)) {
    if (side.type != AV_PKT_DATA_NEW_EXTRADATA) continue;
    const std::string_view extradata(reinterpret_cast<const char*>(side.data), side.size);
    auto changed = std::make_shared<CopiedTrack>(*track_, extradata);
    if (changed->format == track_->format) continue;
    track_ = std::move(changed);
    awaits_key_ = true;
  }
}

std::int64_t PacketTap::pts_of(const AVPacket& packet, double time, bool is_key) {
  const double duration = static_cast<double>(packet.duration) * tick_;
  if (duration > 1e-3 && duration < 10) step_ = to_ticks(duration);
  const std::int64_t expected = count_ == 0 ? 0 : newest_pts_ + step_;
  const std::int64_t stamp = packet.pts == AV_NOPTS_VALUE && reordering_ == 0 ? packet.dts : packet.pts;
  if (has_stamps_ && stamp == AV_NOPTS_VALUE) return expected;
  const std::int64_t pts = to_ticks(has_stamps_ ? static_cast<double>(stamp) * tick_ : time) + shift_;
  const std::int64_t earliest =
      is_key ? newest_pts_ + 1 : newest_pts_ - std::max(to_ticks(2), most_reordering * step_);
  if (count_ == 0 || (pts >= earliest && pts <= expected + to_ticks(10))) return pts;
  shift_ += expected - pts;
  return expected;
}

/// Frames are decoded at the times that others are shown: at the same ones, in order, and some frames early.
std::int64_t PacketTap::dts_for(std::int64_t pts) {
  if (last_dts_ && pts < *last_dts_ && pts < newest_pts_)
    reordering_ = std::min(reordering_ + 1, most_reordering);
  for (std::int64_t lacking = reordering_ - std::ssize(unused_pts_); lacking > 0; --lacking)
    unused_pts_.push(last_dts_.value_or(pts - lacking * step_));
  unused_pts_.push(pts);
  last_dts_ = last_dts_ ? std::max(unused_pts_.top(), *last_dts_ + 1) : unused_pts_.top();
  unused_pts_.pop();
  return *last_dts_;
}

void PacketTap::take(const AVPacket& packet, double time) {
  if (!sink_ || packet.size <= 0) return;
  note_new_parameters(packet);
  const bool is_key = (packet.flags & AV_PKT_FLAG_KEY) != 0 && track_->can_start_with(bytes_of(packet));
  if (awaits_key_ && !is_key) return;
  awaits_key_ = false;
  // As in AVI and bare H.264, only a decoder knows the order of such frames. RTSP just lacks the first stamp.
  if (packet.pts == AV_NOPTS_VALUE && reordering_ > 0 && count_ > 0 && count_ < most_reordering)
    return give_up();
  const std::int64_t pts = pts_of(packet, time, is_key);
  const std::int64_t dts = dts_for(pts);
  const bool is_reordered = count_++ > 0 && pts < newest_pts_;
  if (!is_reordered) newest_pts_ = pts;
  sink_->add({track_, std::make_shared<std::string>(bytes_of(packet)), time, std::max(pts, dts), dts, is_key,
              is_reordered});
}

}  // namespace inferry::media::ffmpeg
