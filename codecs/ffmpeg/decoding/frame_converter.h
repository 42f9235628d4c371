#pragma once

#include "ffmpeg/decoding/device_frames.h"
#include "ffmpeg/ffmpeg.h"
#include "inferry/frame.h"

namespace inferry::media::ffmpeg {

/// Makes a track's decoded pictures frames, with their orientation and the shape of their pixels.
/// It copies what it needs, so another thread may go on reading the container.
class FrameConverter {
 public:
  /// `name` is for the log.
  FrameConverter(const AVFormatContext& container, AVStream& track, std::string name);
  Frame operator()(const AVFrame& decoded);

 private:
  Frame convert(const AVFrame& decoded);
  Orientation orientation_of(const AVFrame& decoded);

  std::string name_;
  bool has_begun_ = false;
  Orientation orientation_ = Orientation::upright;
  bool turn_lasts_;  // H.264 and H.265 state it at key frames only, and pictures each for themselves.
  AVRational aspect_;
  bool is_picture_format_;  // Viewers ignore the shape of their pixels.
  bool is_avif_;
  bool is_vp8_in_bt709_;  // That codec knows only BT.601, so its container has to tell.
  Owned<SwsContext> scaler_;
  DeviceFrames on_device_;
};

/// If the packet is a picture's file, has its frame carry the orientation that the file states.
void pass_on_orientation(AVPacket& packet);

}  // namespace inferry::media::ffmpeg
