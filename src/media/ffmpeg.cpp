#include "media/ffmpeg.h"

extern "C" {
#include <libavutil/pixdesc.h>
}

#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "core/error.h"
#include "core/frame.h"
#include "core/log.h"
#include "core/text.h"

namespace inferry::media {
namespace {

thread_local std::string complaint;

class Secrets {
 public:
  void add(const std::string& secret) {
    const std::lock_guard lock(mutex_);
    if (!secret.empty()) all_.insert(secret);
  }

  std::string removed_from(std::string text) {
    const std::lock_guard lock(mutex_);
    for (const std::string& secret : all_) {
      for (std::size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += 3)
        text.replace(at, secret.size(), "***");
    }
    return text;
  }

 private:
  std::mutex mutex_;
  std::set<std::string, std::greater<>> all_;  // One that starts with another comes before it.
};

// Never destroyed: a thread that was left behind may still log.
Secrets& known_secrets() {
  static auto* const instance = new Secrets;
  return *instance;
}

std::string fit_to_show(std::string_view message) {
  return one_line(known_secrets().removed_from(without_logins(message)));
}

// All are details: what matters reaches the user once, in an error that names the file.
void forward(void*, int level, const char* format, va_list arguments) {
  if (level > (log::enabled(LogLevel::debug) ? AV_LOG_INFO : AV_LOG_ERROR)) return;
  std::array<char, 8192> text{};  // Longer than FFmpeg's URLs, so that no secret is cut in two.
  std::vsnprintf(text.data(), text.size(), format, arguments);
  if (level <= AV_LOG_ERROR && complaint.empty()) complaint = text.data();
  if (log::enabled(LogLevel::debug)) log::write(LogLevel::debug, "ffmpeg", fit_to_show(text.data()));
}

std::optional<PixelFormat> shared_format(int format) {
  switch (format) {
    case AV_PIX_FMT_YUV420P:
    case AV_PIX_FMT_YUVA420P:
    case AV_PIX_FMT_YUVJ420P: return PixelFormat::i420;
    case AV_PIX_FMT_YUV422P:
    case AV_PIX_FMT_YUVJ422P: return PixelFormat::i422;
    case AV_PIX_FMT_YUV444P:
    case AV_PIX_FMT_YUVJ444P: return PixelFormat::i444;
    case AV_PIX_FMT_NV12: return PixelFormat::nv12;
    case AV_PIX_FMT_RGB24: return PixelFormat::rgb;
    case AV_PIX_FMT_BGR24: return PixelFormat::bgr;
    case AV_PIX_FMT_RGBA: return PixelFormat::rgba;
    case AV_PIX_FMT_BGRA: return PixelFormat::bgra;
    case AV_PIX_FMT_GRAY8: return PixelFormat::gray;
    default: return std::nullopt;
  }
}

/// Deep YUV only loses its low bits, and a webcam's is only unpacked. Everything else becomes RGB.
AVPixelFormat nearest_shared_format(const AVPixFmtDescriptor& format) {
  if (av_pix_fmt_desc_get_id(&format) == AV_PIX_FMT_YUYV422) return AV_PIX_FMT_YUV422P;
  if ((format.flags & AV_PIX_FMT_FLAG_RGB) != 0 || format.nb_components < 3 || format.comp[0].depth <= 8) {
    return AV_PIX_FMT_RGB24;
  }
  if (format.log2_chroma_w == 0) return AV_PIX_FMT_YUV444P;
  return format.log2_chroma_h == 0 ? AV_PIX_FMT_YUV422P : AV_PIX_FMT_YUV420P;
}

Owned<AVFrame> convert(const AVFrame& decoded, bool full_range, Owned<SwsContext>& scaler) {
  const auto from = static_cast<AVPixelFormat>(decoded.format);
  const AVPixelFormat to = nearest_shared_format(*av_pix_fmt_desc_get(from));
  scaler.reset(sws_getCachedContext(scaler.release(), decoded.width, decoded.height, from, decoded.width,
                                    decoded.height, to, SWS_BILINEAR | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT,
                                    nullptr, nullptr, nullptr));
  if (!scaler)
    fail("its pixel format, {}, cannot be converted; encode it as yuv420p", av_get_pix_fmt_name(from));
  if (to == AV_PIX_FMT_RGB24 && av_pix_fmt_desc_get(from)->nb_components >= 3) {
    const int* matrix = sws_getCoefficients(decoded.colorspace);
    sws_setColorspaceDetails(scaler.get(), matrix, full_range ? 1 : 0, matrix, 1, 0, 1 << 16, 1 << 16);
  }
  Owned<AVFrame> converted = own(av_frame_alloc());
  converted->format = to;
  converted->width = decoded.width;
  converted->height = decoded.height;
  check(av_frame_get_buffer(converted.get(), 0), "allocate a picture");
  sws_scale(scaler.get(), decoded.data, decoded.linesize, 0, decoded.height, converted->data,
            converted->linesize);
  return converted;
}

}  // namespace

void forward_ffmpeg_log() {
  static std::once_flag once;
  std::call_once(once, av_log_set_callback, forward);
}

void hide_from_ffmpeg_log(const std::vector<std::string>& secrets) {
  for (const std::string& secret : secrets) known_secrets().add(secret);
}

std::string take_complaint() { return complaint.empty() ? "" : fit_to_show(std::exchange(complaint, {})); }

bool complaint_holds(std::string_view words) { return complaint.find(words) != std::string::npos; }

std::string describe_status(int status) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  av_strerror(status, text.data(), text.size());
  const std::string logged = take_complaint();
  return logged.empty() ? text.data() : logged;
}

void check(int status, std::string_view action) {
  if (status < 0) fail("cannot {}: {}", action, describe_status(status));
}

Frame to_frame(const AVFrame& decoded, Owned<SwsContext>& scaler) {
  check_picture_size(decoded.width, decoded.height);
  const std::string_view format_name = av_get_pix_fmt_name(static_cast<AVPixelFormat>(decoded.format));
  const bool full_range = decoded.color_range == AVCOL_RANGE_JPEG || format_name.starts_with("yuvj");
  Owned<AVFrame> pixels =
      shared_format(decoded.format) ? own(av_frame_clone(&decoded)) : convert(decoded, full_range, scaler);

  Frame frame{.format = shared_format(pixels->format).value_or(PixelFormat::rgb),
              .size = {decoded.width, decoded.height}};
  for (std::size_t i = 0; i < frame.planes.size(); ++i)
    frame.planes[i] = {pixels->data[i], pixels->linesize[i]};
  // Untagged video is read as BT.601, as FFmpeg and OpenCV read it when training sets are made.
  if (decoded.colorspace == AVCOL_SPC_BT709) frame.matrix = ColorMatrix::bt709;
  if (decoded.colorspace == AVCOL_SPC_BT2020_NCL) frame.matrix = ColorMatrix::bt2020;
  frame.range = full_range ? ColorRange::full : ColorRange::limited;
  frame.owner = std::shared_ptr<AVFrame>(std::move(pixels));
  return frame;
}

}  // namespace inferry::media
