#include "ffmpeg/pictures/notices.h"

#include <algorithm>

#include "ffmpeg/pictures/depth.h"
#include "media/notice.h"

namespace inferry::media::ffmpeg {
namespace {

bool is_untagged_hd(const AVFrame& decoded) {
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(decoded.format));
  return format.nb_components >= 3 && (format.flags & AV_PIX_FMT_FLAG_RGB) == 0 &&
         (decoded.colorspace == AVCOL_SPC_UNSPECIFIED || decoded.colorspace == AVCOL_SPC_RESERVED) &&
         (std::max(decoded.width, decoded.height) >= 1280 || std::min(decoded.width, decoded.height) >= 720);
}

}  // namespace

void announce_depth(std::string_view source, const AVFrame& decoded) {
  static Notice notice(LogLevel::warning);
  const std::optional<int> bits = notice.is_due() ? apparent_depth(decoded) : std::nullopt;
  if (!bits) return;
  notice.announce(source,
                  fmt::format("its 16-bit samples look like {} bits, so the model gets a dark picture; "
                              "multiply them by {}, or save it with {} as a TIFF's MaxSampleValue or a "
                              "PNM's maxval",
                              *bits, 1 << (16 - *bits), (1 << *bits) - 1));
}

void announce_colours(std::string_view source, const AVFrame& decoded) {
  static Notice matrix(LogLevel::info);
  static Notice hdr(LogLevel::info);
  if (is_untagged_hd(decoded)) {
    matrix.announce(
        source,
        "this HD video states no colour matrix, so it is read as BT.601, as OpenCV reads it; if it is "
        "BT.709, have its camera say so, or tag it: ffmpeg -i IN -c copy -colorspace bt709 OUT.mkv");
  }
  if (decoded.color_trc == AVCOL_TRC_SMPTE2084 || decoded.color_trc == AVCOL_TRC_ARIB_STD_B67) {
    hdr.announce(
        source,
        "this HDR video is not tone-mapped, so the model gets pale colours; record it in SDR, or convert "
        "it with FFmpeg's tonemap filter");
  }
}

}  // namespace inferry::media::ffmpeg
