#pragma once

#include <algorithm>
#include <optional>

#include "ffmpeg/decoding/comparison.h"

namespace inferry::media::ffmpeg {

/// The packets from which another decoder can go on without a loss: those since the last key frame that has
/// been shown.
class Replay {
 public:
  void keep(const AVPacket* packet) {
    if (packets.size() >= most_packets || bytes_ > most_bytes) give_up();
    packets.push_back(packet != nullptr ? own(av_packet_clone(packet)) : nullptr);
    bytes_ += packet != nullptr ? packet->size : 0;
  }

  void note_shown(const AVFrame& frame) {
    // Only their stamps tell which pictures a replay repeats.
    if (frame.pts == AV_NOPTS_VALUE) return give_up();
    last_shown_ = frame.pts;
    const auto key = std::ranges::find_if(packets, [&](const Owned<AVPacket>& packet) {
      return packet && packet->pts == frame.pts && (packet->flags & AV_PKT_FLAG_KEY) != 0;
    });
    if (key == packets.end()) return;
    for (auto older = packets.begin(); older != key; ++older) bytes_ -= *older ? (*older)->size : 0;
    packets.erase(packets.begin(), key);
    is_whole_ = true;
  }

  /// Ask once for each picture of the other decoder.
  bool repeats(const AVFrame& frame) {
    const bool is_old = is_whole_ && last_shown_ && frame.pts != AV_NOPTS_VALUE && frame.pts <= *last_shown_;
    if (!is_old || frame.pts == *last_shown_) last_shown_.reset();
    return is_old;
  }

  bool is_whole() const { return is_whole_; }

  PacketQueue packets;

 private:
  static constexpr std::size_t most_packets = 2000;
  static constexpr std::int64_t most_bytes = std::int64_t{64} << 20U;

  void give_up() {
    packets.clear();
    bytes_ = 0;
    is_whole_ = false;
  }

  std::int64_t bytes_ = 0;
  std::optional<std::int64_t> last_shown_;
  bool is_whole_ = true;
};

}  // namespace inferry::media::ffmpeg
