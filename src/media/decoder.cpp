#include "media/decoder.h"

#include "core/error.h"

namespace inferry::media {

namespace {

/// FFmpeg reads a WAV or AVI file that ends early without a word. A writer to a pipe states no real size.
bool is_cut_riff(ByteStream& stream) {
  const std::string_view head = stream.peek();
  std::uint32_t stated = 0;
  if (!head.starts_with("RIFF") || head.size() < 8 || !stream.size()) return false;
  head.copy(reinterpret_cast<char*>(&stated), sizeof(stated), 4);
  return stated < 0x7FFF'0000 && *stream.size() < std::int64_t{stated};
}

}  // namespace

Decoder::Decoder(ByteStream stream, AVMediaType type, const Decoding& decoding) : stream_(std::move(stream)) {
  forward_ffmpeg_log();
  take_complaint();
  open_container();
  choose_track(type);
  codec_.emplace(*track_, decoding);
}

void Decoder::open_container() {
  if (stream_.peek().empty()) fail("it is empty; copy or record it again");
  is_cut_riff_ = is_cut_riff(stream_);
  const auto read = [](void* opaque, std::uint8_t* buffer, int size) {
    auto& self = *static_cast<Decoder*>(opaque);
    try {
      const std::size_t count =
          self.stream_.read({reinterpret_cast<char*>(buffer), static_cast<std::size_t>(size)});
      return count > 0 ? static_cast<int>(count) : AVERROR_EOF;
    } catch (...) {
      self.read_failure_ = std::current_exception();
      return AVERROR(EIO);
    }
  };
  const auto seek = [](void* opaque, std::int64_t offset, int whence) -> std::int64_t {
    ByteStream& file = static_cast<Decoder*>(opaque)->stream_;
    return (whence & AVSEEK_SIZE) != 0 ? file.size().value_or(-1) : file.seek(offset, whence & ~AVSEEK_FORCE);
  };
  io_ = own(avio_alloc_context(static_cast<std::uint8_t*>(av_malloc(io_buffer_size)), io_buffer_size, 0, this,
                               read, nullptr, stream_.size() ? +seek : nullptr));

  AVFormatContext* format = own(avformat_alloc_context()).release();
  format->pb = io_.get();
  format->protocol_whitelist = av_strdup("none");
  if (!stream_.size()) format->max_analyze_duration = AV_TIME_BASE / 5;  // Its writer may be a camera.
  const int status = avformat_open_input(&format, "", nullptr, nullptr);
  format_.reset(format);
  if (read_failure_) std::rethrow_exception(read_failure_);
  if (status < 0) {
    fail("it is damaged, or not an image, video or sound that FFmpeg reads ({}); copy it again or convert it",
         describe_status(status));
  }
  // An image file needs no look ahead, which would decode it twice. In a pipe, that finds where images end.
  if (!stream_.size() || !std::string_view(format->iformat->name).ends_with("_pipe")) {
    avformat_find_stream_info(format, nullptr);
    take_complaint();
  }
}

void Decoder::choose_track(AVMediaType type) {
  const int index = av_find_best_stream(format_.get(), type, -1, -1, nullptr, 0);
  if (index < 0)
    fail("it has no {} track, which this model needs; give another source", av_get_media_type_string(type));
  track_ = format_->streams[index];
  for (AVStream* other : std::span(format_->streams, format_->nb_streams)) {
    if (other != track_) other->discard = AVDISCARD_ALL;
  }
}

void Decoder::note_damage(std::string cause) {
  if (damage_.empty()) damage_ = std::move(cause);
}

void Decoder::feed() {
  int status = 0;
  take_complaint();
  do {
    av_packet_unref(packet_.get());
    status = av_read_frame(format_.get(), packet_.get());
  } while (status >= 0 && packet_->stream_index != track_->index);
  if (status < 0) {
    // Some containers report a file that ends early only in the log.
    note_damage(status == AVERROR_EOF ? take_complaint() : describe_status(status));
    draining_ = true;
  } else if ((packet_->flags & AV_PKT_FLAG_CORRUPT) != 0 &&
             track_->codecpar->codec_type == AVMEDIA_TYPE_VIDEO) {
    note_damage("a frame is incomplete");
  }
  status = codec_->send(draining_ ? nullptr : packet_.get());
  if (status < 0) note_damage(describe_status(status));
}

const AVFrame* Decoder::next() {
  while (!stream_.stopped()) {
    const int status = codec_->receive(*frame_);
    if (status >= 0) {
      // A recording of a stream starts between key frames, which is no fault.
      if (frames_++ == 0 && !draining_) damage_.clear();
      if (frame_->decode_error_flags != 0) note_damage(fmt::format("frame {} has errors", frames_ - 1));
      return frame_.get();
    }
    if (status != AVERROR(EAGAIN) && status != AVERROR_EOF) note_damage(describe_status(status));
    if (draining_) break;
    feed();
  }
  finish();
  return nullptr;
}

void Decoder::finish() const {
  if (read_failure_) std::rethrow_exception(read_failure_);
  if (stream_.stopped()) return;
  if (is_cut_riff_) fail("it is truncated, for it is shorter than its header says; copy it again");
  if (damage_.empty() && frames_ > 0) return;
  if (frames_ == 0 && !stream_.size() && std::string_view(format_->iformat->name).starts_with("mov")) {
    fail(
        "this MP4 has its index at the end, so it cannot be read from a pipe; name the file, or write it "
        "with -movflags faststart");
  }
  fail("it is truncated or damaged ({}); {}copy it again", damage_.empty() ? "it has no frames" : damage_,
       frames_ > 0 ? fmt::format("{} frames could be read; ", frames_) : "");
}

}  // namespace inferry::media
