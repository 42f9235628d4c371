#include "ffmpeg/cameras/rtsp_guard.h"

#include <utility>

namespace inferry::media::ffmpeg {

std::string RtspGuard::reach(const Url& url, const Trust& trust) {
  route_ = reach_rtsp(url, trust, watchdog_);
  return route_.address;
}

void RtspGuard::attach(AVFormatContext& format) {
  format.protocol_whitelist = av_strdup("tcp");
  if (format.protocol_whitelist == nullptr) throw std::bad_alloc();
  unconnected_ = &format;
  // FFmpeg has no option against redirects, to which it takes the password along. But it first calls this
  // while it makes its connection, and no further one gets past an empty list.
  const auto interrupt = [](void* opaque) {
    auto& self = *static_cast<RtspGuard*>(opaque);
    if (AVFormatContext* connecting = std::exchange(self.unconnected_, nullptr))
      connecting->protocol_whitelist[0] = '\0';
    return self.watchdog_.expired() ? 1 : 0;
  };
  format.interrupt_callback = {interrupt, this};
}

std::string describe_network_status(int status, const Watchdog& watchdog) {
  if (watchdog.timed_out()) return watchdog.describe_timeout();
  if (logged_error_holds("not on whitelist"))
    return "it leads to another address, which is not followed; name that one if you trust it";
  if (logged_error_holds("Failed to resolve")) return "its host is unknown; check the name";
  switch (status) {
    case AVERROR_HTTP_UNAUTHORIZED:
    case AVERROR_HTTP_FORBIDDEN: return "the login was refused; check the user and the password";
    case AVERROR_HTTP_NOT_FOUND: return "the server has no such stream; check the path";
    case AVERROR(ECONNREFUSED): return "the connection was refused; check the host and the port";
    case AVERROR(EPIPE):
    case AVERROR_EOF: return "the connection was closed";
    default:
      take_logged_error();  // The status alone says enough, and the same at each attempt.
      return describe_status(status);
  }
}

}  // namespace inferry::media::ffmpeg
