#pragma once

#include <cstdint>
#include <string_view>

#include "ffmpeg/ffmpeg.h"

namespace inferry::media::ffmpeg {

/// Tells whether a file ends early. FFmpeg reads many that do without a word.
class Truncation {
 public:
  /// Takes the file's first bytes.
  explicit Truncation(std::string_view head);

  /// Takes each packet of the track that is read. False for the stump of a frame, which a decoder would fill
  /// up.
  bool note(const AVPacket& packet);

  /// Ask once all packets of a file of `size` bytes have been read.
  bool is_cut(AVFormatContext& format, std::int64_t size) const;

 private:
  std::uint64_t stated_size_;  // 0 if the header does not say.
  bool is_gif_;
  bool has_stump_ = false;
  std::int64_t last_start_ = -1;
  std::int64_t last_end_ = -1;
  bool last_is_open_jpeg_ = false;
};

}  // namespace inferry::media::ffmpeg
