#pragma once

#include <map>
#include <optional>

#include "io/net/trust.h"
#include "io/net/url.h"

namespace inferry::media {

/// Where live pictures come from: an RTSP or HTTP stream, or a V4L2 device.
struct Camera {
  std::string shown{};  ///< It holds no secret.
  std::optional<Url> url{};
  Trust trust{};
  std::string device{};
  std::map<std::string, std::string> device_options{};  ///< By FFmpeg's names.
  bool uses_udp = false;  ///< For the video of RTSP. The session itself stays on TCP.

  /// Empty for a source of another kind. Throws `UsageError` for a camera that can never work.
  static std::optional<Camera> named(const std::string& source);

  /// As `SourceOptions::rtsp_transport`, which other kinds of cameras pass over. Throws `UsageError`.
  void choose_transport(const std::string& name);
};

}  // namespace inferry::media
