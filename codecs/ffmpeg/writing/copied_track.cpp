#include "ffmpeg/writing/copied_track.h"

#include <fmt/format.h>

#include <cstring>

#include "ffmpeg/writing/video_encoder.h"

namespace inferry::media::ffmpeg {
namespace {

constexpr std::string_view start_code{"\0\0\1", 3};

std::string_view extradata_of(const AVCodecParameters& parameters) {
  return {reinterpret_cast<const char*>(parameters.extradata),
          static_cast<std::size_t>(parameters.extradata_size)};
}

void set_extradata(AVCodecParameters& parameters, std::string_view bytes) {
  av_freep(static_cast<void*>(&parameters.extradata));
  parameters.extradata_size = 0;
  parameters.extradata = static_cast<std::uint8_t*>(av_mallocz(bytes.size() + AV_INPUT_BUFFER_PADDING_SIZE));
  if (parameters.extradata == nullptr) throw std::bad_alloc();
  parameters.extradata_size =
      static_cast<int>(bytes.copy(reinterpret_cast<char*>(parameters.extradata), bytes.size()));
}

bool has_nal_units(const AVCodecParameters& parameters) {
  return parameters.codec_id == AV_CODEC_ID_H264 || parameters.codec_id == AV_CODEC_ID_HEVC;
}

}  // namespace

CopiedTrack::CopiedTrack(const AVStream& track) : aspect_(track.sample_aspect_ratio) {
  check(avcodec_parameters_copy(parameters_.get(), track.codecpar), "describe the video");
#if LIBAVCODEC_VERSION_INT < AV_VERSION_INT(60, 30, 100)
  if (const std::uint8_t* matrix = av_stream_get_side_data(&track, AV_PKT_DATA_DISPLAYMATRIX, nullptr))
    matrix_.assign(reinterpret_cast<const char*>(matrix), 9 * sizeof(std::int32_t));
#endif
  if (aspect_.num <= 0) aspect_ = parameters_->sample_aspect_ratio;
  describe();
}

CopiedTrack::CopiedTrack(const CopiedTrack& other, std::string_view extradata)
    : aspect_(other.aspect_), matrix_(other.matrix_) {
  check(avcodec_parameters_copy(parameters_.get(), other.parameters_.get()), "describe the video");
  set_extradata(*parameters_, extradata);
  describe();
}

void CopiedTrack::describe() {
  format = fmt::format("{} {}x{} {}", avcodec_get_name(parameters_->codec_id), parameters_->width,
                       parameters_->height, extradata_of(*parameters_));
}

bool CopiedTrack::suits_mp4() const {
  const AVCodecID codec = parameters_->codec_id;
  return has_nal_units(*parameters_) ||
         ((codec == AV_CODEC_ID_AV1 || codec == AV_CODEC_ID_MPEG4) && parameters_->extradata_size > 0);
}

/// Only a stream with start codes is looked at. One from an MP4 has them in its extradata, which starts
/// with 1.
bool CopiedTrack::has_parameter_sets(std::string_view key) const {
  if (!has_nal_units(*parameters_) || extradata_of(*parameters_).starts_with('\1')) return false;
  const bool is_hevc = parameters_->codec_id == AV_CODEC_ID_HEVC;
  const std::uint64_t wanted = is_hevc ? std::uint64_t{0b111} << 32U : std::uint64_t{0b11} << 7U;
  std::uint64_t types = 0;
  for (std::size_t at = key.find(start_code); at != std::string_view::npos && at + 3 < key.size();
       at = key.find(start_code, at + 3)) {
    const unsigned header = static_cast<unsigned char>(key[at + 3]);
    types |= std::uint64_t{1} << (is_hevc ? header >> 1U & 0x3FU : header & 0x1FU);
    if ((types & wanted) == wanted) return true;
  }
  return false;
}

bool CopiedTrack::can_start_with(std::string_view key) const {
  return parameters_->extradata_size > 0 || has_parameter_sets(key);
}

void CopiedTrack::add_to(AVFormatContext& container, std::string_view key, Size stored) const {
  AVStream* track = avformat_new_stream(&container, nullptr);
  if (track == nullptr) throw std::bad_alloc();
  AVCodecParameters& copy = *track->codecpar;
  check(avcodec_parameters_copy(&copy, parameters_.get()), "describe the video");
  track->time_base = {1, VideoEncoder::ticks_per_second};
  track->sample_aspect_ratio = copy.sample_aspect_ratio = aspect_;
  copy.codec_tag =
      copy.codec_id == AV_CODEC_ID_HEVC ? MKTAG('h', 'v', 'c', '1') : 0;  // Apple plays no other.
  if (copy.width <= 0 || copy.height <= 0) {
    copy.width = stored.width;
    copy.height = stored.height;
  }
  // The muxer picks them out. They are newer than those that the stream began with.
  if (has_parameter_sets(key)) set_extradata(copy, key);
#if LIBAVCODEC_VERSION_INT < AV_VERSION_INT(60, 30, 100)
  if (matrix_.empty()) return;
  std::uint8_t* matrix =
      av_stream_new_side_data(track, AV_PKT_DATA_DISPLAYMATRIX, static_cast<int>(matrix_.size()));
  if (matrix == nullptr) throw std::bad_alloc();
  std::memcpy(matrix, matrix_.data(), matrix_.size());
#endif
}

}  // namespace inferry::media::ffmpeg
