#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "ffmpeg/ffmpeg.h"
#include "inferry/frame.h"

namespace inferry::media::ffmpeg {

/// The colour samples of a grey or RGB picture, a row at a time.
class SampleRows {
 public:
  explicit SampleRows(const AVFrame& picture)
      : picture_(picture), format_(*av_pix_fmt_desc_get(static_cast<AVPixelFormat>(picture.format))) {}

  bool has_depth(int bits) const {
    return (format_.flags & (AV_PIX_FMT_FLAG_PAL | AV_PIX_FMT_FLAG_FLOAT | AV_PIX_FMT_FLAG_BAYER)) == 0 &&
           (colours() == 1 || (format_.flags & AV_PIX_FMT_FLAG_RGB) != 0) && format_.comp[0].depth == bits;
  }
  int colours() const { return format_.nb_components < 3 ? 1 : 3; }

  /// Valid until the next call.
  std::span<const std::uint16_t> at(int y, int colour) {
    std::array<const std::uint8_t*, 4> planes{picture_.data[0], picture_.data[1], picture_.data[2],
                                              picture_.data[3]};
    row_.resize(picture_.width);
    av_read_image_line(row_.data(), planes.data(), picture_.linesize, &format_, 0, y, colour, picture_.width,
                       0);
    return row_;
  }

  template <class Test>
  bool all(Test test) {
    for (int y = 0; y < picture_.height; ++y) {
      for (int colour = 0; colour < colours(); ++colour) {
        if (!std::ranges::all_of(at(y, colour), test)) return false;
      }
    }
    return true;
  }

 private:
  const AVFrame& picture_;
  const AVPixFmtDescriptor& format_;
  std::vector<std::uint16_t> row_;
};

/// Shares the pixels of the formats that `Frame` has, and converts the rest. `scaler` is kept between calls.
Frame to_frame(const AVFrame& decoded, Owned<SwsContext>& scaler);

}  // namespace inferry::media::ffmpeg
