#include "media/cameras/camera.h"

#include "core/error.h"
#include "core/text.h"
#include "io/net/redaction.h"
#include "media/rtsp/rtsp.h"

namespace inferry::media {
namespace {

Camera network_camera(const std::string& source) {
  const std::string scheme = scheme_of(source);
  if (scheme != "rtsp" && scheme != "rtsps" && scheme != "http" && scheme != "https") {
    fail_usage("{}: inferry reads rtsp, rtsps, http and https; pipe other streams in as \"-\"",
               shown_form(source));
  }
  const Url url = parse_url(source);
  if (scheme.starts_with("rtsp")) rtsp_address(url);
  add_secrets(url.secrets);
  return {url.shown, url};
}

Camera local_camera(const std::string& source, std::string_view path) {
  static const std::map<std::string, std::string> ffmpeg_names{
      {"size", "video_size"}, {"rate", "framerate"}, {"format", "input_format"}};
  Camera camera{.shown = source.substr(0, source.find('?')),
                .device = std::string(path.substr(0, path.find('?')))};
  for (const auto& [key, value] : query_of(path)) {
    if (!ffmpeg_names.contains(key))
      fail_usage("{}: a camera has no option {}; there are size, rate and format", camera.shown, quote(key));
    camera.device_options[ffmpeg_names.at(key)] = value;
  }
  return camera;
}

}  // namespace

std::optional<Camera> Camera::named(const std::string& source) {
  if (source.starts_with("v4l2:")) return local_camera(source, std::string_view(source).substr(5));
  if (source.starts_with("/dev/video") || source.starts_with("/dev/v4l/"))
    return local_camera(source, source);
  if (is_url(source)) return network_camera(source);
  return std::nullopt;
}

void Camera::choose_transport(const std::string& name) {
  if (name != "tcp" && name != "udp")
    fail_usage("{}: rtsp_transport is tcp or udp, not {}", shown, quote(name));
  uses_udp = name == "udp" && url && url->scheme.starts_with("rtsp");
  if (uses_udp && url->scheme == "rtsps")
    fail_usage("{}: over udp its video would not be encrypted; give it the rtsp_transport tcp", shown);
}

}  // namespace inferry::media
