#include "ffmpeg/decoding/audio_reader.h"

namespace inferry::media::ffmpeg {
namespace {

/// Plain WAV files give a count of channels but no layout.
void complete_layout(AVFrame& frame) {
#if LIBAVUTIL_VERSION_INT >= AV_VERSION_INT(57, 28, 100)
  if (frame.ch_layout.order == AV_CHANNEL_ORDER_UNSPEC)
    av_channel_layout_default(&frame.ch_layout, std::max(1, frame.ch_layout.nb_channels));
#else
  if (frame.channel_layout == 0)
    frame.channel_layout = av_get_default_channel_layout(std::max(1, frame.channels));
#endif
}

}  // namespace

AudioFileReader::AudioFileReader(ByteStream stream, int sample_rate, const Decoding& decoding)
    : demuxer_(std::move(stream), AVMEDIA_TYPE_AUDIO),
      decoder_(demuxer_.container(), demuxer_.track(), decoding),
      sample_rate_(sample_rate) {
  av_opt_set_double(resampler_.get(), "rematrix_maxval", 1, 0);  // The mean of the channels, not their sum.
}

/// A null `input` takes what the resampler still holds.
int AudioFileReader::resample(const AVFrame* input, std::vector<float>& samples) const {
  const Owned<AVFrame> mono = own(av_frame_alloc());
  mono->format = AV_SAMPLE_FMT_FLT;
  mono->sample_rate = sample_rate_;
  complete_layout(*mono);
  const int status = swr_convert_frame(resampler_.get(), mono.get(), input);
  const auto* converted = reinterpret_cast<const float*>(mono->data[0]);
  if (status >= 0) samples.insert(samples.end(), converted, converted + mono->nb_samples);
  return status;
}

bool AudioFileReader::read(std::vector<float>& samples) {
  if (ended_) return false;
  const AVFrame* decoded = decoder_.next(demuxer_);
  if (decoded == nullptr) {
    if (swr_is_initialized(resampler_.get()) != 0) check(resample(nullptr, samples), "resample it");
    return ended_ = true;
  }
  const Owned<AVFrame> input = own(av_frame_clone(decoded));
  complete_layout(*input);
  if (resample(input.get(), samples) < 0) {  // The rate or layout has changed.
    swr_close(resampler_.get());
    check(resample(input.get(), samples), "resample it");
  }
  return true;
}

}  // namespace inferry::media::ffmpeg
