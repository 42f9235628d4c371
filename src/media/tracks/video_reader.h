#pragma once

#include <cmath>

#include "media/ffmpeg/container.h"
#include "media/ffmpeg/demuxer.h"
#include "media/ffmpeg/frame_converter.h"

namespace inferry::media {

/// The frames of a video, in the order and with the times that they are shown.
class VideoReader {
 public:
  explicit VideoReader(ByteStream stream, const Decoding& decoding = {})
      : demuxer_(std::move(stream), AVMEDIA_TYPE_VIDEO),
        decoder_(demuxer_.container(), demuxer_.track(), decoding) {}

  /// Empty at the end. A damaged file gives what it can, and then throws.
  std::optional<Frame> next() {
    const AVFrame* decoded = decoder_.next(demuxer_);
    if (decoded == nullptr) return std::nullopt;
    Frame frame = convert_(*decoded);
    frame.time = decoder_.advance_time(frame_rate_of(demuxer_.container(), demuxer_.track()));
    return frame;
  }

  /// As the container states or implies it; 0 if it does not.
  std::int64_t expected_frames() const {
    if (demuxer_.track().nb_frames > 0) return demuxer_.track().nb_frames;
    return std::llround(demuxer_.expected_seconds() * frame_rate_of(demuxer_.container(), demuxer_.track()));
  }

 private:
  Demuxer demuxer_;
  Decoder decoder_;
  FrameConverter convert_{demuxer_.container(), demuxer_.track(), demuxer_.name()};
};

}  // namespace inferry::media
