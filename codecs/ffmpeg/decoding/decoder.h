#pragma once

#include "ffmpeg/decoding/codec.h"
#include "ffmpeg/decoding/skipper.h"
#include "ffmpeg/writing/packet_tap.h"

namespace inferry::media::ffmpeg {

/// A track that has an end: of a file, or of a recording on a server.
class PacketSource {
 public:
  virtual ~PacketSource() = default;
  PacketSource& operator=(PacketSource&&) =
      delete;  // It stays in place, for callbacks and threads point to it.

  /// Valid until the next call; null at the end.
  virtual AVPacket* read() = 0;
  virtual bool stopped() const = 0;

  /// At the end, throws if anything was amiss. `damage` is the first that the decoder met, or empty.
  virtual void check_whole(std::int64_t frames, const std::string& damage) const = 0;
};

/// Decodes a track. It copies what it needs, so another thread may go on reading the
/// container.
class Decoder {
 public:
  Decoder(const AVFormatContext& container, const AVStream& track, const Decoding& decoding);

  /// Valid until the next call; null at the end. Damage is skipped, and thrown once the rest has been read.
  /// A frame that `Decoding::is_needless` allowed it to leave undecoded has no size.
  const AVFrame* next(PacketSource& packets);

  /// Seconds from the first frame to the one that `next` has just given. Ask once for each. Where timestamps
  /// are missing or jump back, it goes on at the frame rate.
  double advance_time(double frame_rate);

 private:
  const AVFrame* next_decoded(PacketSource& packets);
  void send(AVPacket* packet);
  double time_of(const AVPacket& packet) const;
  void note_flags(const AVPacket& packet);
  void note_damage(std::string cause);

  Codec codec_;
  const double tick_;
  const bool is_video_;
  const bool is_transport_stream_;
  PacketTap tap_;
  Skipper skipper_;
  Owned<AVFrame> frame_ = own(av_frame_alloc());
  Owned<AVFrame> undecoded_ = own(av_frame_alloc());
  bool holds_frame_ = false;  // Undecoded ones come before it.
  bool has_ended_ = false;
  std::int64_t stamp_ = AV_NOPTS_VALUE;  // Of the frame that was given last.
  bool draining_ = false;
  std::int64_t frames_ = 0;
  std::int64_t packets_ = 0;
  bool starts_at_key_ = false;
  std::optional<std::int64_t> incomplete_at_;  // The first such packet's number.
  std::string damage_;
  std::optional<double> origin_;
  double time_ = 0;
};

}  // namespace inferry::media::ffmpeg
