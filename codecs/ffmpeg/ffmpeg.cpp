#include "ffmpeg/ffmpeg.h"

#include <array>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "io/net/redaction.h"

namespace inferry::media::ffmpeg {
namespace {

thread_local std::string logged_error;
thread_local std::string demuxer_error;

// All are details: what matters reaches the user once, in an error that names the file.
void forward(void* speaker, int level, const char* format, va_list arguments) {
  // The headers of a refusal follow it, and tell how the server wants its login.
  if (level == AV_LOG_DEBUG && std::string_view(format) == "%s\n" && logged_error_holds(" failed: 401"))
    logged_error += va_arg(arguments, const char*);
  if (level > (log::enabled(LogLevel::debug) ? AV_LOG_INFO : AV_LOG_ERROR)) return;
  // A playlist's line, with whatever keys it holds.
  if (std::string_view(format).starts_with("Skip (")) return;
  std::array<char, 8192> text{};  // Longer than FFmpeg's URLs, so that no secret is cut in two.
  std::vsnprintf(text.data(), text.size(), format, arguments);
  if (level <= AV_LOG_ERROR && logged_error.empty()) logged_error = text.data();
  const bool is_container =
      speaker != nullptr && *static_cast<const AVClass**>(speaker) == avformat_get_class();
  if (level <= AV_LOG_ERROR && is_container && demuxer_error.empty()) demuxer_error = text.data();
  if (log::enabled(LogLevel::debug)) log::write(LogLevel::debug, "ffmpeg", redacted(text.data()));
}

}  // namespace

std::string describe_lack(std::string_view part, std::string_view other_cure) {
  return fmt::format("{} has no {}; {}{}{}", this_ffmpeg, part, other_cure, other_cure.empty() ? "" : ", or ",
                     cure_for_lack);
}

void forward_ffmpeg_log() { av_log_set_callback(forward); }

std::string take_logged_error() {
  return logged_error.empty() ? "" : redacted(std::exchange(logged_error, {}));
}

std::string take_demuxer_error() {
  return demuxer_error.empty() ? "" : redacted(std::exchange(demuxer_error, {}));
}

bool has_logged_error() { return !logged_error.empty(); }

bool logged_error_holds(std::string_view words) { return logged_error.find(words) != std::string::npos; }

std::string describe_status(int status) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  av_strerror(status, text.data(), text.size());
  const std::string logged = take_logged_error();
  return logged.empty() ? text.data() : logged;
}

void check(int status, std::string_view action) {
  if (status < 0) fail("cannot {}: {}", action, describe_status(status));
}

Owned<AVFrame> allocate_picture(int format, int width, int height) {
  Owned<AVFrame> picture = own(av_frame_alloc());
  picture->format = format;
  picture->width = width;
  picture->height = height;
  check(av_frame_get_buffer(picture.get(), 0), "allocate a picture");
  return picture;
}

}  // namespace inferry::media::ffmpeg
