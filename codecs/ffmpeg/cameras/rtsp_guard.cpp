#include "ffmpeg/cameras/rtsp_guard.h"

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace inferry::media::ffmpeg {
namespace {

/// FFmpeg answers only the last Digest challenge of a refusal, and only with MD5. Else it sends no login.
std::string describe_refused_login(const std::string& reply) {
  const std::string headers = lower(reply);
  const std::string challenge =
      headers.substr(std::min(headers.rfind("www-authenticate: digest"), headers.size()));
  const std::vector<std::string> words = split(challenge.substr(0, challenge.find('\n')), "=,\"\r ");
  const auto key = std::ranges::find(words, "algorithm");
  if (words.end() - key > 1 && key[1].starts_with("sha"))
    return "it asks for a login by SHA-256 or the like, which FFmpeg lacks; set its RTSP digest algorithm to "
           "MD5";
  return "the login was refused; check the user and the password";
}

}  // namespace

std::string RtspGuard::reach(const Url& url, const Trust& trust) {
  route_ = reach_rtsp(url, trust, watchdog_);
  return route_.address;
}

void RtspGuard::attach(AVFormatContext& format, bool allows_udp) {
  const std::string later = allows_udp ? "rtp,udp," : "";
  allowed_later_ = later.size();
  format.protocol_whitelist = av_strdup((later + "tcp").c_str());
  if (format.protocol_whitelist == nullptr) throw std::bad_alloc();
  unconnected_ = &format;
  // FFmpeg has no option against redirects, to which it takes the password along. But it first calls this
  // while it makes its connection, and no further one gets past a list without tcp.
  const auto interrupt = [](void* opaque) {
    auto& self = *static_cast<RtspGuard*>(opaque);
    if (AVFormatContext* connecting = std::exchange(self.unconnected_, nullptr))
      connecting->protocol_whitelist[self.allowed_later_] = '\0';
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
    case AVERROR_HTTP_FORBIDDEN: return describe_refused_login(take_logged_error());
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
