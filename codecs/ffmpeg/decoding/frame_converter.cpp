#include "ffmpeg/decoding/frame_converter.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "ffmpeg/pictures/notices.h"
#include "ffmpeg/pictures/pixels.h"
#include "media/pictures/picture_tags.h"

namespace inferry::media::ffmpeg {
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

using Matrix = std::array<std::int32_t, 9>;

/// For each orientation, the a, b, c and d by which a stored point (x, y) is shown at (a x + c y, b x + d y).
constexpr std::array<std::array<std::int64_t, 4>, 8> turns{{{1, 0, 0, 1},
                                                            {-1, 0, 0, 1},
                                                            {-1, 0, 0, -1},
                                                            {1, 0, 0, -1},
                                                            {0, 1, 1, 0},
                                                            {0, 1, -1, 0},
                                                            {0, -1, -1, 0},
                                                            {0, -1, 1, 0}}};

/// The nearest one, for a matrix may also scale, or turn by any angle.
Orientation orientation_in(const std::uint8_t* side_data) {
  Matrix matrix{};
  std::memcpy(matrix.data(), side_data, sizeof(matrix));
  const auto likeness = [&](const std::array<std::int64_t, 4>& turn) {
    return turn[0] * matrix[0] + turn[1] * matrix[1] + turn[2] * matrix[3] + turn[3] * matrix[4];
  };
  return static_cast<Orientation>(1 + (std::ranges::max_element(turns, {}, likeness) - turns.begin()));
}

bool is_picture_format(std::string_view name) {
  return name.ends_with("_pipe") || name.ends_with("jpeg") || name == "gif" || name == "apng";
}

bool is_avif(const AVFormatContext& container) {
  const AVDictionaryEntry* brand = av_dict_get(container.metadata, "major_brand", nullptr, 0);
  return brand != nullptr &&
         (std::strcmp(brand->value, "avif") == 0 || std::strcmp(brand->value, "mif1") == 0);
}

}  // namespace

FrameConverter::FrameConverter(const AVFormatContext& container, AVStream& track, std::string name)
    : name_(std::move(name)),
      turn_lasts_(track.codecpar->codec_id == AV_CODEC_ID_H264 ||
                  track.codecpar->codec_id == AV_CODEC_ID_HEVC),
      aspect_(track.sample_aspect_ratio),
      is_picture_format_(is_picture_format(container.iformat->name)),
      is_avif_(is_avif(container)),
      is_vp8_in_bt709_(track.codecpar->codec_id == AV_CODEC_ID_VP8 &&
                       track.codecpar->color_space == AVCOL_SPC_BT709) {
  if (const std::uint8_t* matrix = display_matrix(track)) orientation_ = orientation_in(matrix);
}

Orientation FrameConverter::orientation_of(const AVFrame& decoded) {
  const AVFrameSideData* matrix = av_frame_get_side_data(&decoded, AV_FRAME_DATA_DISPLAYMATRIX);
  const Orientation orientation = matrix != nullptr ? orientation_in(matrix->data) : orientation_;
  if (turn_lasts_) orientation_ = orientation;
  return orientation;
}

Frame FrameConverter::operator()(const AVFrame& decoded) {
  if (decoded.width == 0) return {};  // It was left undecoded.
  if (decoded.hw_frames_ctx == nullptr) {
    const Frame frame = convert(decoded);
    return is_host_copy(decoded) || frame.planes[0].data != decoded.data[0] ? counted_as_copy(frame) : frame;
  }
  // NV12 is shared without a look at its pixels, so this gives all else that there is to know.
  const Owned<AVFrame> described = own(av_frame_clone(&decoded));
  described->format = AV_PIX_FMT_NV12;
  return on_device_.attach(convert(*described), decoded);
}

Frame FrameConverter::convert(const AVFrame& decoded) {
  Frame frame = to_frame(decoded, scaler_);
  if (!std::exchange(has_begun_, true)) announce_depth(name_, decoded);
  if (!is_picture_format_ && !is_avif_) announce_colours(name_, decoded);
  frame.orientation = orientation_of(decoded);
  if (is_vp8_in_bt709_) frame.matrix = ColorMatrix::bt709;
  const double aspect = av_q2d(aspect_.num > 0 && aspect_.den > 0 ? aspect_ : decoded.sample_aspect_ratio);
  if (aspect >= 1.0 / 16 && aspect <= 16 && !is_picture_format_) frame.pixel_aspect = aspect;
  return frame;
}

void pass_on_orientation(AVPacket& packet) {
  const Orientation orientation = tagged_orientation(bytes_of(packet)).value_or(Orientation::upright);
  if (orientation == Orientation::upright) return;
  const auto entry = [&](std::size_t i) {
    return static_cast<std::int32_t>(turns.at(static_cast<std::size_t>(orientation) - 1).at(i) * 65536);
  };
  const Matrix matrix{entry(0), entry(1), 0, entry(2), entry(3), 0, 0, 0, 1 << 30};
  std::uint8_t* side_data = av_packet_new_side_data(&packet, AV_PKT_DATA_DISPLAYMATRIX, sizeof(matrix));
  if (side_data == nullptr) throw std::bad_alloc();
  std::memcpy(side_data, matrix.data(), sizeof(matrix));
}

}  // namespace inferry::media::ffmpeg
