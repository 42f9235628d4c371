#include "media/presenter.h"

#include "core/text.h"

namespace inferry::media {
namespace {

const std::uint8_t* display_matrix(AVStream& track) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100)
  const auto* data = av_packet_side_data_get(track.codecpar->coded_side_data,
                                             track.codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
  return data != nullptr ? data->data : nullptr;
#else
  return av_stream_get_side_data(&track, AV_PKT_DATA_DISPLAYMATRIX, nullptr);
#endif
}

Orientation orientation_in(const std::uint8_t* side_data) {
  using enum Orientation;
  const auto* matrix = reinterpret_cast<const std::int32_t*>(side_data);
  // A stored point (x, y) is shown at (a x + c y, b x + d y).
  const auto [a, b, c, d] = std::array<std::int64_t, 4>{matrix[0], matrix[1], matrix[3], matrix[4]};
  if (std::abs(a) >= std::abs(b)) return a >= 0 ? (d >= 0 ? upright : flip) : (d >= 0 ? mirror : turn_180);
  return b > 0 ? (c > 0 ? transpose : turn_90) : (c > 0 ? turn_270 : transverse);
}

}  // namespace

Presenter::Presenter(const AVFormatContext& container, AVStream& track)
    : aspect_(track.sample_aspect_ratio),
      aspect_is_print_resolution_(std::string_view(container.iformat->name).ends_with("_pipe")) {
  if (const std::uint8_t* matrix = display_matrix(track)) orientation_ = orientation_in(matrix);
}

Orientation Presenter::orientation_of(const AVFrame& decoded) const {
  if (const auto* own = av_frame_get_side_data(&decoded, AV_FRAME_DATA_DISPLAYMATRIX))
    return orientation_in(own->data);
  if (orientation_) return *orientation_;
  const AVDictionaryEntry* exif = av_dict_get(decoded.metadata, "Orientation", nullptr, 0);
  const int number = exif != nullptr ? parse_number<int>(exif->value).value_or(1) : 1;
  return number >= 1 && number <= 8 ? static_cast<Orientation>(number) : Orientation::upright;
}

Frame Presenter::operator()(const AVFrame& decoded) {
  Frame frame = to_frame(decoded, scaler_);
  frame.orientation = orientation_of(decoded);
  const double aspect = av_q2d(aspect_.num > 0 && aspect_.den > 0 ? aspect_ : decoded.sample_aspect_ratio);
  if (aspect >= 0.25 && aspect <= 4 && !aspect_is_print_resolution_) frame.pixel_aspect = aspect;
  return frame;
}

}  // namespace inferry::media
