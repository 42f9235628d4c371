#include "ffmpeg/decoding/comparison.h"

#include <cstdlib>

#include "core/data/frame.h"
#include "core/error.h"
#include "ffmpeg/pictures/pixels.h"

namespace inferry::media::ffmpeg {
namespace {

/// Y, U or V along one row of a picture, by the picture's own columns.
class ComponentRow {
 public:
  ComponentRow(const Frame& frame, std::size_t component, int y) {
    const bool is_interleaved = frame.format == PixelFormat::nv12 && component == 2;
    const std::size_t plane = is_interleaved ? 1 : component;
    format_ = plane_formats(frame.format).at(plane);
    row_ = frame.planes[plane].data + (y >> format_.y_shift) * frame.planes[plane].stride +
           (is_interleaved ? 1 : 0);
  }

  int operator[](std::ptrdiff_t x) const { return row_[(x >> format_.x_shift) * format_.channels]; }

 private:
  PlaneFormat format_;
  const std::uint8_t* row_;
};

}  // namespace

Owned<AVFrame> first_picture(AVCodecContext& decoder, const PacketQueue& packets) {
  Owned<AVFrame> picture = own(av_frame_alloc());
  const auto gives_picture = [&](const AVPacket* packet) {
    avcodec_send_packet(&decoder, packet);  // A stream may begin with what cannot be decoded.
    return avcodec_receive_frame(&decoder, picture.get()) >= 0;
  };
  for (const Owned<AVPacket>& packet : packets) {
    if (gives_picture(packet.get())) return picture;
  }
  if (!gives_picture(nullptr)) picture.reset();
  return picture;
}

void require_same_picture(const AVFrame& found, const AVFrame& wanted, double levels) {
  if (found.width != wanted.width || found.height != wanted.height)
    fail("its first picture is {}x{}, not {}x{}", found.width, found.height, wanted.width, wanted.height);
  Owned<SwsContext> scaler;
  const Frame one = to_frame(found, scaler);
  const Frame other = to_frame(wanted, scaler);
  if (!is_yuv(one.format) || !is_yuv(other.format)) fail("its colours cannot be compared with software's");
  for (std::size_t component = 0; component < 3; ++component) {
    for (int y = 0; y < found.height; ++y) {
      const ComponentRow a(one, component, y);
      const ComponentRow b(other, component, y);
      int sum = 0;
      for (int x = 0; x < found.width; ++x) sum += std::abs(a[x] - b[x]);
      if (sum > levels * found.width)
        fail("its first picture differs from software's, by {} levels in row {}", sum / found.width, y);
    }
  }
}

}  // namespace inferry::media::ffmpeg
