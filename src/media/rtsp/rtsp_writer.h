#pragma once

#include "media/rtsp/rtsp.h"
#include "media/tracks/video_encoder.h"

namespace inferry::media {

/// Publishes video to an RTSP server, over one connection. Errors do not name the server.
class RtspWriter {
 public:
  /// The sides of `size` must be even. It gives up on a server that is silent for long, or once `stop` is
  /// set. `?ca_file=PATH` in an rtsps URL says whom to trust, and is not sent.
  RtspWriter(const Url& url, Size size, const std::atomic<bool>* stop);
  ~RtspWriter();

  /// Throws `UsageError` for a URL that can never work.
  static void check_url(const Url& url);

  /// Takes RGB of the writer's size, and shows it at its `time`.
  void write(const Frame& rgb);

 private:
  void check_sent(int status) const;

  VideoEncoder encoder_;
  Watchdog watchdog_;
  RtspGuard guard_{watchdog_};
  Owned<AVFormatContext> format_;
};

}  // namespace inferry::media
