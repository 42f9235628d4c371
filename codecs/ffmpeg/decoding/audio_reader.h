#pragma once

#include <vector>

#include "ffmpeg/decoding/demuxer.h"
#include "media/module/media.h"

namespace inferry::media::ffmpeg {

class AudioFileReader : public AudioReader {
 public:
  AudioFileReader(ByteStream stream, int sample_rate, const Decoding& decoding);

  bool read(std::vector<float>& samples) override;
  double expected_seconds() const override { return demuxer_.expected_seconds(); }

 private:
  int resample(const AVFrame* input, std::vector<float>& samples) const;

  Demuxer demuxer_;
  Decoder decoder_;
  int sample_rate_;
  Owned<SwrContext> resampler_ = own(swr_alloc());
  bool ended_ = false;
};

}  // namespace inferry::media::ffmpeg
