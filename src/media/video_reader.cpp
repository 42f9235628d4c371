#include "media/video_reader.h"

#include <cmath>

#include "core/frame.h"
#include "core/text.h"
#include "media/decoder.h"

namespace inferry::media {
namespace {

constexpr double default_frame_rate = 25;

const std::uint8_t* display_matrix(AVStream& track, const AVFrame& frame) {
  if (const auto* data = av_frame_get_side_data(&frame, AV_FRAME_DATA_DISPLAYMATRIX)) return data->data;
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100)
  const auto* data = av_packet_side_data_get(track.codecpar->coded_side_data,
                                             track.codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
  return data != nullptr ? data->data : nullptr;
#else
  return av_stream_get_side_data(&track, AV_PKT_DATA_DISPLAYMATRIX, nullptr);
#endif
}

Orientation orientation_of(AVStream& track, const AVFrame& frame) {
  using enum Orientation;
  const auto* matrix = reinterpret_cast<const std::int32_t*>(display_matrix(track, frame));
  if (matrix == nullptr) {
    const AVDictionaryEntry* exif = av_dict_get(frame.metadata, "Orientation", nullptr, 0);
    const int number = exif != nullptr ? parse_number<int>(exif->value).value_or(1) : 1;
    return number >= 1 && number <= 8 ? static_cast<Orientation>(number) : upright;
  }
  // A stored point (x, y) is shown at (a x + c y, b x + d y).
  const auto [a, b, c, d] = std::array<std::int64_t, 4>{matrix[0], matrix[1], matrix[3], matrix[4]};
  if (std::abs(a) >= std::abs(b)) return a >= 0 ? (d >= 0 ? upright : flip) : (d >= 0 ? mirror : turn_180);
  return b > 0 ? (c > 0 ? transpose : turn_90) : (c > 0 ? turn_270 : transverse);
}

}  // namespace

struct VideoReader::Impl {
  Impl(ByteStream stream, const Decoding& decoding)
      : decoder(std::move(stream), AVMEDIA_TYPE_VIDEO, decoding) {}

  double frame_rate() const {
    const double rate = av_q2d(av_guess_frame_rate(&decoder.container(), &decoder.track(), nullptr));
    return rate > 0 ? rate : default_frame_rate;
  }

  /// Counts from the first frame. Where timestamps are missing or jump back, it goes on at the frame rate.
  double time_of(const AVFrame& frame) {
    double time = last_time ? *last_time + 1 / frame_rate() : 0;
    if (frame.best_effort_timestamp != AV_NOPTS_VALUE) {
      const double stamp =
          static_cast<double>(frame.best_effort_timestamp) * av_q2d(decoder.track().time_base);
      if (!origin || stamp - *origin < last_time.value_or(0)) origin = stamp - time;
      time = stamp - *origin;
    }
    return last_time.emplace(time);
  }

  Decoder decoder;
  Owned<SwsContext> scaler;
  std::optional<double> origin;
  std::optional<double> last_time;
};

VideoReader::VideoReader(ByteStream stream, const Decoding& decoding)
    : impl_(std::make_unique<Impl>(std::move(stream), decoding)) {}
VideoReader::~VideoReader() = default;

std::optional<Frame> VideoReader::next() {
  Decoder& decoder = impl_->decoder;
  const AVFrame* decoded = decoder.next();
  if (decoded == nullptr) return std::nullopt;
  Frame frame = to_frame(*decoded, impl_->scaler);
  frame.time = impl_->time_of(*decoded);
  frame.orientation = orientation_of(decoder.track(), *decoded);
  const double aspect = av_q2d(
      av_guess_sample_aspect_ratio(&decoder.container(), &decoder.track(), const_cast<AVFrame*>(decoded)));
  const bool is_print_resolution = std::string_view(decoder.container().iformat->name).ends_with("_pipe");
  if (aspect >= 0.25 && aspect <= 4 && !is_print_resolution) frame.pixel_aspect = aspect;
  return frame;
}

std::int64_t VideoReader::expected_frames() const {
  const Decoder& decoder = impl_->decoder;
  if (decoder.track().nb_frames > 0) return decoder.track().nb_frames;
  const auto duration = static_cast<double>(std::max<std::int64_t>(decoder.container().duration, 0));
  return std::llround(duration / AV_TIME_BASE * impl_->frame_rate());
}

}  // namespace inferry::media
