#pragma once

#include "ffmpeg/decoding/replay.h"
#include "ffmpeg/ffmpeg.h"
#include "ffmpeg/pictures/depth.h"
#include "media/decoding.h"

namespace inferry::media::ffmpeg {

/// Null if this FFmpeg has none.
const AVCodec* software_decoder(AVCodecID id);

/// Packets in, frames out: in `Decoding::memory` if they lie there, and else in the host's. If hardware
/// fails, or its first picture is not software's, software starts again from the last key frame, so nothing
/// is lost.
class Codec {
 public:
  /// Recordings are many at once, and devices take few. So unless hardware is named, only some get it.
  enum class Use { camera, recording };

  Codec(const AVStream& track, Decoding decoding, Use use = Use::camera);

  /// As `avcodec_send_packet` and `avcodec_receive_frame`. Receive all that there is before sending more.
  /// They throw for a picture that is over the limit, or of a kind that would be misread.
  int send(AVPacket* packet);
  int receive(AVFrame& frame);

  bool is_software() const { return hardware_.empty(); }

 private:
  /// What decoders that are not FFmpeg's own tend to lose or make up.
  struct Tags {
    AVColorSpace space;
    AVColorRange range;
    AVRational aspect;
  };

  Owned<AVCodecContext> opened(Owned<AVCodecContext> context) const;
  void open_software();
  void leave_hardware(const std::string& reason);
  int fall_back(const std::string& reason);
  void check_size() const;
  void check_first(AVFrame& frame);
  void accept_from_hardware(AVFrame& frame);
  int receive_from_hardware(AVFrame& frame);
  int receive_from_software(AVFrame& frame);

  Decoding decoding_;
  Owned<AVCodecParameters> parameters_ = own(avcodec_parameters_alloc());
  AVRational time_base_;
  std::shared_ptr<void> seat_;  // Among the recordings that hardware decodes.
  Owned<AVCodecContext> context_;
  std::string hardware_;  // Empty for software.
  std::string fallback_;
  Replay replay_;
  std::optional<Tags> tags_;  // Software's, where the hardware's differed.
  DeclaredDepth depth_;       // Of the latest packet: the pictures of a stream are alike.
  bool has_decoded_ = false;  // Since the decoder last changed.
};

}  // namespace inferry::media::ffmpeg
