// What reading and publishing RTSP share.
#pragma once

#include "ffmpeg/ffmpeg.h"
#include "media/module/host.h"

namespace inferry::media::ffmpeg {

/// Holds an RTSP session to one TCP connection, and so to the server that the user named, and to a watchdog.
class RtspGuard {
 public:
  explicit RtspGuard(const Watchdog& watchdog) : watchdog_(watchdog) {}

  /// What FFmpeg is to open.
  std::string reach(const Url& url, const Trust& trust);

  /// Call it before the session opens. The guard must outlive `format`.
  void attach(AVFormatContext& format, bool allows_udp = false);

 private:
  const Watchdog& watchdog_;
  RtspRoute route_;
  AVFormatContext* unconnected_ = nullptr;
  std::size_t allowed_later_ = 0;  // So much of the list of protocols stays once it is connected.
};

/// Why talking to a peer has failed, and what may help.
std::string describe_network_status(int status, const Watchdog& watchdog);

}  // namespace inferry::media::ffmpeg
