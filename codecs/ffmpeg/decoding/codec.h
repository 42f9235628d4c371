#pragma once

#include <deque>

#include "ffmpeg/ffmpeg.h"
#include "ffmpeg/pictures/depth.h"
#include "media/decoding.h"

namespace inferry::media::ffmpeg {

/// Null if this FFmpeg has none.
const AVCodec* software_decoder(AVCodecID id);

/// Packets in, frames in the host's memory out. Hardware is not relied on until it has given a frame: if it
/// fails before that, software starts again from the first packet, so nothing is lost.
class Codec {
 public:
  Codec(const AVStream& track, Decoding decoding);

  /// As `avcodec_send_packet` and `avcodec_receive_frame`. Receive all that there is before sending more.
  /// They throw for a picture that is over the limit, or of a kind that would be misread.
  int send(AVPacket* packet);
  int receive(AVFrame& frame);

 private:
  void open(Owned<AVCodecContext> context);
  void open_software();
  void fall_back(const std::string& reason);
  void check_size() const;
  int receive_from_hardware(AVFrame& frame);
  int receive_from_software(AVFrame& frame);

  Decoding decoding_;
  Owned<AVCodecParameters> parameters_ = own(avcodec_parameters_alloc());
  AVRational time_base_;
  Owned<AVCodecContext> context_;
  std::string hardware_;  // Empty for software.
  std::string fallback_;
  std::deque<Owned<AVPacket>> kept_;  // Null stands for the end.
  DeclaredDepth depth_;               // Of the latest packet: the pictures of a stream are alike.
  bool has_decoded_ = false;
};

}  // namespace inferry::media::ffmpeg
