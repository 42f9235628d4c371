#pragma once

#include <optional>

#include "ffmpeg/ffmpeg.h"

namespace inferry::media::ffmpeg {

/// Reads from the headers of H.264's and H.265's units whether other frames may refer to a packet's.
class References {
 public:
  explicit References(const AVCodecParameters& parameters);

  /// Whether the rest decodes the same without it; never for other codecs. Ask for each packet, in order.
  bool is_disposable(const AVPacket& packet);

 private:
  enum class Unit { needed, disposable_slice, harmless };

  Unit kind_of(std::string_view unit);

  /// Empty if `rest` starts with none.
  std::optional<std::string_view> take_unit(std::string_view& rest) const;

  AVCodecID codec_;
  std::size_t length_bytes_ = 0;  // Before each unit; with none, start codes part them.
  int top_layer_ = 0;
};

}  // namespace inferry::media::ffmpeg
