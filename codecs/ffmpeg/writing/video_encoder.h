#pragma once

#include <functional>

#include "ffmpeg/ffmpeg.h"
#include "inferry/frame.h"

namespace inferry::media::ffmpeg {

/// The name of the one in software, or null if this FFmpeg has none.
const char* h264_encoder();
std::string describe_lack_of_h264();

using PacketTaker = std::function<void(AVPacket& packet)>;

/// With what all encoders share; it is yet to be opened.
Owned<AVCodecContext> encoder_context(const AVCodec& encoder, Size size);

/// Of the pictures that `encode_picture` takes.
AVPixelFormat host_format_of(const AVCodecContext& codec);

/// Takes a picture in the host's memory; or null, at the end.
void encode_picture(AVCodecContext& codec, const AVFrame* picture, const PacketTaker& take);

/// RGB pictures to H.264, in hardware if there is any; or to MPEG-4 where FFmpeg has no such encoder.
class VideoEncoder {
 public:
  static constexpr int ticks_per_second = 60000;  // MPEG-4 allows no more than 65535.
  static constexpr int nominal_frame_rate = 25;

  /// The sides of `size` must be even.
  explicit VideoEncoder(Size size);

  /// Adds the track that the packets are for.
  void add_track(AVFormatContext& format) const;

  /// Takes RGB of the encoder's size, to be shown at its `time`; or null, at the end.
  void encode(const Frame* rgb, const PacketTaker& take);

 private:
  void fill(const Frame& rgb);

  Owned<AVCodecContext> codec_;
  Owned<SwsContext> scaler_;
  Owned<AVFrame> yuv_;
  std::int64_t origin_ = 0;
  std::int64_t last_pts_ = -1;
  std::int64_t key_pts_ = 0;
};

}  // namespace inferry::media::ffmpeg
