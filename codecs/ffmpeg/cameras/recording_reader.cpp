#include "ffmpeg/cameras/recording_reader.h"

#include "core/error.h"
#include "ffmpeg/decoding/container.h"

namespace inferry::media::ffmpeg {

RecordingReader::RecordingReader(std::unique_ptr<CameraInput> input, const Decoding& decoding)
    : input_(std::move(input)),
      decoder_(input_->container(), input_->track(), decoding),
      frame_rate_(frame_rate_of(input_->container(), input_->track())),
      thread_([this] { receive(); }) {}

RecordingReader::~RecordingReader() {
  {
    const std::lock_guard lock(mutex_);
    input_->cancel();
    changed_.notify_all();
  }
  thread_.join();
}

AVPacket* RecordingReader::read() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return ended_ || !queue_.empty(); });
  if (queue_.empty()) return nullptr;
  current_ = std::move(queue_.front());
  queue_.pop_front();
  bytes_ -= current_->size;
  changed_.notify_all();
  return current_.get();
}

void RecordingReader::check_whole(std::int64_t frames, const std::string& damage) const {
  if (stopped() || (failure_.empty() && damage.empty())) return;
  fail("{} ({} frames could be read)", failure_.empty() ? describe_damage(damage) : failure_, frames);
}

void RecordingReader::receive() {
  // An RTSP server sends at its own pace, and may drop what is not taken. A web server waits.
  const std::size_t most_bytes = std::size_t{input_->comes_in_bursts() ? 1U : 256U} << 20U;
  try {
    while (Owned<AVPacket> packet = input_->read()) {
      std::unique_lock lock(mutex_);
      bytes_ += packet->size;
      queue_.push_back(std::move(packet));
      changed_.notify_all();
      changed_.wait(lock, [&] { return bytes_ < most_bytes || input_->stopped(); });
      if (input_->stopped()) break;
    }
    if (!input_->stopped()) input_->check_whole();
  } catch (const std::exception& error) {
    failure_ = error.what();
  }
  const std::lock_guard lock(mutex_);
  ended_ = true;
  changed_.notify_all();
}

std::optional<Frame> RecordingReader::next() {
  const AVFrame* decoded = decoder_.next(*this);
  if (decoded == nullptr) return std::nullopt;
  Frame frame = convert_(*decoded);
  frame.time = decoder_.advance_time(frame_rate_);
  return frame;
}

}  // namespace inferry::media::ffmpeg
