#include "ffmpeg/pictures/pixels.h"

#include <optional>

#include "core/data/frame.h"
#include "core/error.h"

namespace inferry::media::ffmpeg {
namespace {

std::optional<PixelFormat> shared_format(int format) {
  switch (format) {
    case AV_PIX_FMT_YUV420P:
    case AV_PIX_FMT_YUVA420P:
    case AV_PIX_FMT_YUVJ420P: return PixelFormat::i420;
    case AV_PIX_FMT_YUV422P:
    case AV_PIX_FMT_YUVA422P:
    case AV_PIX_FMT_YUVJ422P: return PixelFormat::i422;
    case AV_PIX_FMT_YUV444P:
    case AV_PIX_FMT_YUVA444P:
    case AV_PIX_FMT_YUVJ444P: return PixelFormat::i444;
    case AV_PIX_FMT_NV12: return PixelFormat::nv12;
    case AV_PIX_FMT_RGB24: return PixelFormat::rgb;
    case AV_PIX_FMT_BGR24: return PixelFormat::bgr;
    case AV_PIX_FMT_RGB0:
    case AV_PIX_FMT_RGBA: return PixelFormat::rgba;
    case AV_PIX_FMT_BGR0:
    case AV_PIX_FMT_BGRA: return PixelFormat::bgra;
    case AV_PIX_FMT_GRAY8: return PixelFormat::gray;
    default: return std::nullopt;
  }
}

/// What a decoded picture's samples mean.
struct Samples {
  explicit Samples(const AVFrame& decoded)
      : format(*av_pix_fmt_desc_get(static_cast<AVPixelFormat>(decoded.format))),
        space(decoded.colorspace),
        is_full_range(decoded.color_range == AVCOL_RANGE_JPEG ||
                      std::string_view(format.name).starts_with("yuvj")),
        is_limited_grey(is_grey() && depth() >= 8 && decoded.color_range == AVCOL_RANGE_MPEG) {}

  bool has(std::uint64_t flags) const { return (format.flags & flags) != 0; }
  int depth() const { return format.comp[0].depth; }
  bool is_grey() const { return format.nb_components < 3 && !has(AV_PIX_FMT_FLAG_PAL); }
  bool is_yuv() const {
    return format.nb_components >= 3 && !has(AV_PIX_FMT_FLAG_RGB) &&
           !std::string_view(format.name).starts_with("xyz");
  }
  bool has_rare_matrix() const {
    return is_yuv() && (space == AVCOL_SPC_FCC || space == AVCOL_SPC_SMPTE240M);
  }

  /// libswscale would take these through YUV, or dither them.
  bool needs_only_narrowing() const {
    return !has(AV_PIX_FMT_FLAG_FLOAT | AV_PIX_FMT_FLAG_BAYER) && depth() <= 16 &&
           (is_grey() ? depth() >= 8 : has(AV_PIX_FMT_FLAG_RGB) && depth() > 8);
  }

  /// Untagged video is read as BT.601 at any size, as FFmpeg and OpenCV read it when training sets are made.
  ColorMatrix matrix() const {
    if (is_yuv() && (space == AVCOL_SPC_YCGCO || space == AVCOL_SPC_ICTCP))
      fail("its colours are stored as {}, which inferry cannot read; encode it as BT.709",
           av_color_space_name(space));
    if (space == AVCOL_SPC_BT2020_NCL || space == AVCOL_SPC_BT2020_CL) return ColorMatrix::bt2020;
    return space == AVCOL_SPC_BT709 ? ColorMatrix::bt709 : ColorMatrix::bt601;
  }

  /// YUV stays YUV if it can, for the one pass that writes the tensor.
  AVPixelFormat nearest_shared_format() const {
    if (is_grey()) return AV_PIX_FMT_GRAY8;
    if (!is_yuv() || has_rare_matrix()) return AV_PIX_FMT_RGB24;
    if (format.log2_chroma_w == 0) return AV_PIX_FMT_YUV444P;
    return format.log2_chroma_h == 0 ? AV_PIX_FMT_YUV422P : AV_PIX_FMT_YUV420P;
  }

  const AVPixFmtDescriptor& format;
  AVColorSpace space;
  bool is_full_range;
  bool is_limited_grey;
};

/// Keeps each sample's top 8 bits, as OpenCV does, and drops alpha.
Frame narrowed(const AVFrame& decoded, const Samples& samples) {
  std::array<std::uint8_t, 256> levels{};
  for (int i = 0; i < 256; ++i)
    levels[i] = samples.is_limited_grey ? std::clamp(((i - 16) * 255 + 109) / 219, 0, 255) : i;
  const int channels = samples.is_grey() ? 1 : 3;
  Frame frame =
      allocate_frame(channels == 1 ? PixelFormat::gray : PixelFormat::rgb, {decoded.width, decoded.height});
  SampleRows rows(decoded);
  const int shift = samples.depth() - 8;
  for (int y = 0; y < decoded.height; ++y) {
    for (int channel = 0; channel < channels; ++channel) {
      const std::span<const std::uint16_t> row = rows.at(y, channel);
      std::uint8_t* out = pixels_of(frame) + y * frame.planes[0].stride + channel;
      for (std::size_t x = 0; x < row.size(); ++x) out[x * channels] = levels[(row[x] >> shift) & 0xFF];
    }
  }
  return frame;
}

Owned<AVFrame> converted(const AVFrame& decoded, const Samples& samples, Owned<SwsContext>& scaler) {
  const AVPixelFormat to = samples.nearest_shared_format();
  scaler.reset(sws_getCachedContext(scaler.release(), decoded.width, decoded.height,
                                    static_cast<AVPixelFormat>(decoded.format), decoded.width, decoded.height,
                                    to, SWS_BILINEAR | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT, nullptr,
                                    nullptr, nullptr));
  if (!scaler) fail("its pixel format, {}, cannot be converted; encode it as yuv420p", samples.format.name);
  if (samples.is_yuv()) {
    const int* matrix = sws_getCoefficients(samples.space);
    const int range = samples.is_full_range ? 1 : 0;
    sws_setColorspaceDetails(scaler.get(), matrix, range, matrix, range, 0, 1 << 16, 1 << 16);
  }
  Owned<AVFrame> pixels = allocate_picture(to, decoded.width, decoded.height);
  sws_scale(scaler.get(), decoded.data, decoded.linesize, 0, decoded.height, pixels->data, pixels->linesize);
  return pixels;
}

}  // namespace

Frame to_frame(const AVFrame& decoded, Owned<SwsContext>& scaler) {
  check_picture_size(decoded.width, decoded.height);
  const Samples samples(decoded);
  const bool is_shared =
      shared_format(decoded.format) && !samples.is_limited_grey && !samples.has_rare_matrix();
  if (!is_shared && samples.needs_only_narrowing()) return narrowed(decoded, samples);

  Owned<AVFrame> pixels = is_shared ? own(av_frame_clone(&decoded)) : converted(decoded, samples, scaler);
  Frame frame{.format = shared_format(pixels->format).value_or(PixelFormat::rgb),
              .size = {decoded.width, decoded.height},
              .matrix = samples.matrix(),
              .range = samples.is_full_range ? ColorRange::full : ColorRange::limited};
  for (std::size_t i = 0; i < frame.planes.size(); ++i)
    frame.planes[i] = {pixels->data[i], pixels->linesize[i]};
  frame.owner = std::shared_ptr<AVFrame>(std::move(pixels));
  return frame;
}

}  // namespace inferry::media::ffmpeg
