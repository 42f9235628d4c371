#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "ffmpeg/cameras/camera_input.h"
#include "ffmpeg/decoding/decoder.h"
#include "ffmpeg/decoding/frame_converter.h"

namespace inferry::media::ffmpeg {

/// Every frame of a recording on a server. It takes the packets on a thread of its own, and loses none.
class RecordingReader : public VideoReader, PacketSource {
 public:
  RecordingReader(std::unique_ptr<CameraInput> input, const Decoding& decoding);
  ~RecordingReader() override;

  std::optional<Frame> next() override;

 private:
  AVPacket* read() override;
  bool stopped() const override { return input_->stopped(); }
  void check_whole(std::int64_t frames, const std::string& damage) const override;
  void receive();

  const std::unique_ptr<CameraInput> input_;
  Decoder decoder_;
  FrameConverter convert_{input_->container(), input_->track(), input_->name()};
  const double frame_rate_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Owned<AVPacket>> queue_;
  Owned<AVPacket> current_;
  std::size_t bytes_ = 0;
  bool ended_ = false;
  std::string failure_;
  std::thread thread_;  // Last: it changes what the others are made from.
};

}  // namespace inferry::media::ffmpeg
