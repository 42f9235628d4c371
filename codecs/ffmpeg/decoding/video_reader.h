#pragma once

#include <cmath>

#include "ffmpeg/decoding/container.h"
#include "ffmpeg/decoding/demuxer.h"
#include "ffmpeg/decoding/frame_converter.h"
#include "media/module/media.h"

namespace inferry::media::ffmpeg {

class VideoFileReader : public VideoReader {
 public:
  VideoFileReader(ByteStream stream, const Decoding& decoding)
      : demuxer_(std::move(stream), AVMEDIA_TYPE_VIDEO),
        decoder_(demuxer_.container(), demuxer_.track(), decoding) {}

  std::optional<Frame> next() override {
    const AVFrame* decoded = decoder_.next(demuxer_);
    if (decoded == nullptr) return std::nullopt;
    Frame frame = convert_(*decoded);
    frame.time = decoder_.advance_time(frame_rate_of(demuxer_.container(), demuxer_.track()));
    return frame;
  }

  std::int64_t expected_frames() const override {
    if (demuxer_.track().nb_frames > 0) return demuxer_.track().nb_frames;
    return std::llround(demuxer_.expected_seconds() * frame_rate_of(demuxer_.container(), demuxer_.track()));
  }

 private:
  Demuxer demuxer_;
  Decoder decoder_;
  FrameConverter convert_{demuxer_.container(), demuxer_.track(), demuxer_.name()};
};

}  // namespace inferry::media::ffmpeg
