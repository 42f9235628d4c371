#pragma once

#include <string_view>

#include "ffmpeg/ffmpeg.h"
#include "media/module/packets.h"

namespace inferry::media::ffmpeg {

/// All that an MP4's header says of a track whose packets are copied into it.
class CopiedTrack : public PacketTrack {
 public:
  explicit CopiedTrack(const AVStream& track);

  /// The same track, after its source has sent other parameters.
  CopiedTrack(const CopiedTrack& other, std::string_view extradata);

  /// Whether the codec is one that belongs into an MP4.
  bool suits_mp4() const;

  /// Whether a video can start with this key frame. A stream may send its parameters with only some.
  bool can_start_with(std::string_view key) const;

  /// `stored` is the pictures' size, for a track that does not state it.
  void add_to(AVFormatContext& container, std::string_view key, Size stored) const;

 private:
  void describe();
  bool has_parameter_sets(std::string_view key) const;

  Owned<AVCodecParameters> parameters_ = own(avcodec_parameters_alloc());
  AVRational aspect_;
  std::string matrix_;  // Before FFmpeg 6.1, the rotation is not among the parameters.
};

}  // namespace inferry::media::ffmpeg
