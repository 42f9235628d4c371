#pragma once

#include <optional>
#include <queue>
#include <span>

#include "ffmpeg/writing/copied_track.h"
#include "ffmpeg/writing/video_encoder.h"

namespace inferry::media::ffmpeg {

/// Gives a track's packets to a `PacketSink`, with timestamps that an MP4 takes: a source's may be missing or
/// jump, and few say when a frame is decoded.
class PacketTap {
 public:
  /// Without a `sink` it does nothing. Without `has_stamps`, frames are shown at their packets' `time`.
  PacketTap(const AVStream& track, std::shared_ptr<PacketSink> sink, bool has_stamps = true);

  void take(const AVPacket& packet, double time);

 private:
  void give_up();
  void note_new_parameters(const AVPacket& packet);
  std::int64_t pts_of(const AVPacket& packet, double time, bool is_key);
  std::int64_t dts_for(std::int64_t pts);

  std::shared_ptr<PacketSink> sink_;
  std::shared_ptr<const CopiedTrack> track_;
  const double tick_;
  const bool has_stamps_;
  int reordering_;  // How many frames may be decoded before one, and shown after it.
  std::int64_t count_ = 0;
  bool awaits_key_ = true;
  std::int64_t step_ = VideoEncoder::ticks_per_second / VideoEncoder::nominal_frame_rate;
  std::int64_t shift_ = 0;
  std::int64_t newest_pts_ = 0;
  std::optional<std::int64_t> last_dts_;
  std::priority_queue<std::int64_t, std::vector<std::int64_t>, std::greater<>> unused_pts_;
};

}  // namespace inferry::media::ffmpeg
