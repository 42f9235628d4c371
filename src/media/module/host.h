// What the module in codecs/ffmpeg asks of the library: all that holds state, or needs libcurl.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "core/log.h"
#include "inferry/error.h"
#include "io/net/redaction.h"
#include "io/net/trust.h"
#include "io/net/url.h"
#include "io/net/watchdog.h"
#include "media/cameras/http_content.h"

namespace inferry::media {

/// An `HttpReader`, whose header explains these, and what media/cameras/http_content.h tells of one.
class Download {
 public:
  virtual ~Download() = default;

  virtual const std::string& address() const = 0;
  virtual std::string_view peek(std::size_t size) = 0;
  virtual std::size_t read(std::span<char> buffer) = 0;
  virtual std::int64_t position() const = 0;
  virtual void seek(std::int64_t offset) = 0;
  virtual std::optional<std::int64_t> size() const = 0;
  virtual void take_as_file() = 0;
  virtual std::int64_t measure() = 0;
  virtual const std::string& failure() const = 0;

  virtual HttpContent sniff_content() = 0;
  virtual bool is_offered_as_media() const = 0;
};

/// A download was refused, for it lies on another server than the one that the user named.
class OtherServer : public Error {
 public:
  using Error::Error;
};

/// Returns when the body has begun. `part` is an address that the named server has given, or null for its
/// own.
std::unique_ptr<Download> open_download(const Url& named, const char* part, Trust& trust, Watchdog& watchdog);

struct RtspRoute {
  std::string address{};          ///< For FFmpeg to open.
  std::shared_ptr<void> relay{};  ///< It must outlive the session.
};

/// For rtsps that is a relay, and the server has proved to be trusted by then.
RtspRoute reach_rtsp(const Url& url, const Trust& trust, const Watchdog& watchdog);

/// The module has functions of the same names, which call these.
struct Host {
  decltype(&log::enabled) log_enabled;
  decltype(&log::write) log_write;
  decltype(&inferry::redacted) redacted;
  decltype(&media::open_download) open_download;
  decltype(&media::reach_rtsp) reach_rtsp;
};

class Media;

/// What the module's `inferry_plugin_entry` provides.
struct MediaTable {
  static constexpr const char* id = "inferry.media/" INFERRY_VERSION;

  /// Throws if the libraries that were loaded do not suit the module.
  const Media& (*open)(const Host& host);
};

}  // namespace inferry::media
