#include "ffmpeg/decoding/references.h"

#include <algorithm>

namespace inferry::media::ffmpeg {

References::References(const AVCodecParameters& parameters) : codec_(parameters.codec_id) {
  // The configuration records of MP4 and Matroska start with 1, and start codes with 0.
  const int position = codec_ == AV_CODEC_ID_H264 ? 4 : 21;
  if (parameters.extradata_size > position && parameters.extradata[0] == 1)
    length_bytes_ = (parameters.extradata[position] & 3U) + 1;
}

std::optional<std::string_view> References::take_unit(std::string_view& rest) const {
  std::size_t length = 0;
  if (length_bytes_ > 0) {
    if (rest.size() < length_bytes_) return std::nullopt;
    for (const char byte : rest.substr(0, length_bytes_))
      length = length * 256 + static_cast<std::uint8_t>(byte);
    rest.remove_prefix(length_bytes_);
    if (length > rest.size()) return std::nullopt;
  } else {
    constexpr std::string_view start_code("\0\0\1", 3);
    const std::size_t start = rest.find(start_code);
    if (start == std::string_view::npos) return std::nullopt;
    rest.remove_prefix(start + start_code.size());
    // A search for the rare 1 is much quicker than one for the zeros.
    length = rest.find('\1', 2);
    while (length != std::string_view::npos && rest.substr(length - 2, 3) != start_code)
      length = rest.find('\1', length + 1);
    length = length == std::string_view::npos ? rest.size() : length - 2;
  }
  const std::string_view unit = rest.substr(0, length);
  rest.remove_prefix(length);
  return unit;
}

References::Unit References::kind_of(std::string_view unit) {
  if (unit.size() < 2) return Unit::needed;
  const unsigned first = static_cast<std::uint8_t>(unit[0]);
  if (codec_ == AV_CODEC_ID_H264) {
    const unsigned type = first & 0x1FU;
    if (type == 6 || type == 9 || type == 12) return Unit::harmless;  // SEI, a delimiter, or filler.
    return first == 1 ? Unit::disposable_slice : Unit::needed;  // A plain slice with a nal_ref_idc of 0.
  }
  const unsigned type = first >> 1U;
  if (type == 35 || (type >= 38 && type <= 40)) return Unit::harmless;
  const int layer = static_cast<int>(static_cast<std::uint8_t>(unit[1]) & 7U);
  top_layer_ = std::max(top_layer_, layer);
  // TRAIL_N, TSA_N and STSA_N are of no use to their own temporal layer, but may be to a higher one.
  return (type == 0 || type == 2 || type == 4) && layer == top_layer_ ? Unit::disposable_slice : Unit::needed;
}

bool References::is_disposable(const AVPacket& packet) {
  if (av_packet_get_side_data(&packet, AV_PKT_DATA_NEW_EXTRADATA, nullptr) != nullptr)
    codec_ = AV_CODEC_ID_NONE;  // Its units may be parted otherwise from here on.
  if (codec_ != AV_CODEC_ID_H264 && codec_ != AV_CODEC_ID_HEVC) return false;
  bool has_slice = false;
  for (std::string_view rest = bytes_of(packet); !rest.empty();) {
    const std::optional<std::string_view> unit = take_unit(rest);
    const Unit kind = unit ? kind_of(*unit) : Unit::needed;
    if (kind == Unit::needed) return false;
    has_slice |= kind == Unit::disposable_slice;
  }
  return has_slice;
}

}  // namespace inferry::media::ffmpeg
