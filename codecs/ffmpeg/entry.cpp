// The module's door, and its way back into the library. Nothing here depends on FFmpeg's version.
#include "ffmpeg/ffmpeg_media.h"
#include "inferry/plugin.h"
#include "media/module/host.h"

namespace inferry {
namespace {

media::Host library{};

const media::Media& open_for(const media::Host& host) {
  library = host;
  return media::ffmpeg::open_media();
}

constexpr media::MediaTable media_table{open_for};

}  // namespace

bool log::enabled(LogLevel level) { return library.log_enabled(level); }

void log::write(LogLevel level, std::string_view origin, std::string_view text) {
  library.log_write(level, origin, text);
}

std::string redacted(std::string_view message) { return library.redacted(message); }

std::unique_ptr<media::Download> media::open_download(const Url& named, const char* part, Trust& trust,
                                                      Watchdog& watchdog) {
  return library.open_download(named, part, trust, watchdog);
}

media::RtspRoute media::reach_rtsp(const Url& url, const Trust& trust, const Watchdog& watchdog) {
  return library.reach_rtsp(url, trust, watchdog);
}

}  // namespace inferry

INFERRY_PLUGIN("ffmpeg", INFERRY_VERSION, {inferry::media::MediaTable::id, &inferry::media_table})
