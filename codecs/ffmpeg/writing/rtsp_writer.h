#pragma once

#include "ffmpeg/cameras/rtsp_guard.h"
#include "ffmpeg/writing/video_encoder.h"
#include "media/module/media.h"

namespace inferry::media::ffmpeg {

/// Publishes video to an RTSP server, over one connection.
class RtspWriter : public VideoWriter {
 public:
  RtspWriter(const Url& server, const Trust& trust, Size size, const std::atomic<bool>* stop);
  ~RtspWriter() override;

  void write(const Frame& rgb) override;

 private:
  void check_sent(int status) const;

  VideoEncoder encoder_;
  Watchdog watchdog_;
  RtspGuard guard_{watchdog_};
  Owned<AVFormatContext> format_;
};

}  // namespace inferry::media::ffmpeg
