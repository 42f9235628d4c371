#include "media/rtsp/rtsp.h"

#include "core/error.h"
#include "io/net/redaction.h"

namespace inferry::media {
namespace {

Trust trust_in(const Url& url) {
  const auto options = query_of(url.path);
  const auto file = options.find("ca_file");
  if (file == options.end()) return {};
  if (url.scheme != "rtsps") fail_usage("ca_file is for TLS; start the URL with rtsps://");
  return Trust::of(file->second);
}

}  // namespace

std::string rtsp_address(const Url& url) {
  add_secrets(url.secrets);
  if (url.user.empty() && url.password.empty()) return url.address();
  constexpr std::size_t longest_login = 127;  // FFmpeg cuts it there without a word.
  constexpr std::string_view spared = "!$&'()*+,;=^";
  const std::string password = percent_encode(url.password, spared);
  const std::string login = percent_encode(url.user, spared) + ":" + password;
  if (login.size() > longest_login)
    fail_usage("{}: its user and password are too long for FFmpeg; choose shorter ones", url.shown);
  add_secrets({password});
  return url.address().insert(url.scheme.size() + 3, login + "@");
}

void check_publishing(const Url& url) {
  rtsp_address(url);
  about(url.shown, [&] {
    trust_in(url);
    codecs();
  });
}

std::unique_ptr<VideoWriter> publish(const Url& url, Size size, const std::atomic<bool>* stop) {
  Url server = url;
  server.path = without_option(url.path, "ca_file");
  return codecs().write_rtsp(server, trust_in(url), size, stop);
}

}  // namespace inferry::media
