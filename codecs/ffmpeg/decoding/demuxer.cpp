// For a file, FFmpeg gets bytes and a demuxer that we chose, and never a name: some playlist demuxers ignore
// its list of allowed protocols.
#include "ffmpeg/decoding/demuxer.h"

#include "core/error.h"
#include "ffmpeg/decoding/container.h"
#include "ffmpeg/decoding/size_limits.h"

namespace inferry::media::ffmpeg {

Demuxer::Demuxer(ByteStream stream, AVMediaType type)
    : stream_(std::move(stream)), truncation_(stream_.peek()) {
  take_logged_error();
  open_container();
  choose_track(type);
}

void Demuxer::open_container() {
  if (stream_.peek().empty()) fail("it is empty; copy or record it again");
  const auto on_read = [](void* opaque, std::uint8_t* buffer, int size) {
    auto& self = *static_cast<Demuxer*>(opaque);
    try {
      const std::size_t count =
          self.stream_.read({reinterpret_cast<char*>(buffer), static_cast<std::size_t>(size)});
      self.bytes_read_ += static_cast<std::int64_t>(count);
      self.has_ended_ |= count == 0;
      return count > 0 ? static_cast<int>(count) : AVERROR_EOF;
    } catch (...) {
      self.read_failure_ = std::current_exception();
      return AVERROR(EIO);
    }
  };
  const auto on_seek = [](void* opaque, std::int64_t offset, int whence) -> std::int64_t {
    ByteStream& file = static_cast<Demuxer*>(opaque)->stream_;
    return (whence & AVSEEK_SIZE) != 0 ? file.size().value_or(-1) : file.seek(offset, whence & ~AVSEEK_FORCE);
  };
  io_ = custom_input(this, on_read, stream_.size() ? +on_seek : nullptr);

  const std::string demuxer = choose_demuxer(*io_, std::string(stream_.peek()));
  if (demuxer.empty()) fail_to_open(AVERROR_INVALIDDATA);
  open_demuxer(demuxer);
  if (format_->nb_streams == 0 && stream_.size()) {  // As in MPEG program streams, which list no tracks.
    check_first_frame_size(*format_);
    format_.reset();
    avio_seek(io_.get(), 0, SEEK_SET);
    open_demuxer(demuxer);
  }
  take_demuxer_error();
  look_ahead(*format_);
  check_refused_size(check_video_size);
  damage_ = take_demuxer_error();
}

void Demuxer::open_demuxer(const std::string& name) {
  AVFormatContext* format = own(avformat_alloc_context()).release();
  format->pb = io_.get();
  format->protocol_whitelist = av_strdup("none");
  if (!stream_.size()) format->max_analyze_duration = AV_TIME_BASE / 5;  // Its writer may be a camera.
  const int status = avformat_open_input(&format, "", av_find_input_format(name.c_str()), nullptr);
  format_.reset(format);
  if (status < 0 || read_failure_) fail_to_open(status);
}

void Demuxer::fail_to_open(int status) const {
  if (read_failure_) std::rethrow_exception(read_failure_);
  check_refused_size(check_video_size);
  if (logged_error_holds("moov atom not found")) {
    fail(
        "it is truncated, for this MP4 lacks the index that is written last; copy it again, or mend it with "
        "a recovery tool");
  }
  fail("it is damaged, or not an image, video or sound that FFmpeg reads ({}); copy it again or convert it{}",
       describe_status(status), is_bundled ? fmt::format(", or {}", cure_for_lack) : "");
}

void Demuxer::choose_track(AVMediaType type) {
  const int index = av_find_best_stream(format_.get(), type, -1, -1, nullptr, 0);
  if (index < 0)
    fail("it has no {} track, which this model needs; give another source", av_get_media_type_string(type));
  track_ = format_->streams[index];
  for (AVStream* other : std::span(format_->streams, format_->nb_streams)) {
    if (other != track_) other->discard = AVDISCARD_ALL;
  }
}

AVPacket* Demuxer::read() {
  int status = 0;
  take_logged_error();
  take_demuxer_error();
  do {
    av_packet_unref(packet_.get());
    status = av_read_frame(format_.get(), packet_.get());
  } while (status >= 0 && packet_->stream_index != track_->index);
  // A demuxer that skips damage, or meets an early end, often says so only in the log.
  if (damage_.empty()) damage_ = take_demuxer_error();
  if (status < 0 && status != AVERROR_EOF && damage_.empty()) damage_ = describe_status(status);
  return status >= 0 && truncation_.note(*packet_) ? packet_.get() : nullptr;
}

void Demuxer::check_whole(std::int64_t frames, const std::string& damage) const {
  if (read_failure_) std::rethrow_exception(read_failure_);
  if (stream_.stopped()) return;
  if (frames == 0 && !stream_.size() && std::string_view(format_->iformat->name).starts_with("mov")) {
    fail(
        "this MP4 has its index at the end, so it cannot be read from a pipe; name the file, or write it "
        "with -movflags faststart");
  }
  const std::string cure =
      frames > 0 ? fmt::format("{} frames could be read; copy it again", frames) : "copy it again";
  const std::int64_t size = stream_.size().value_or(bytes_read_);
  if ((stream_.size() || has_ended_) && truncation_.is_cut(*format_, size))
    fail("it is truncated after {} bytes; {}", size, cure);
  const std::string& first = damage_.empty() ? damage : damage_;
  if (!first.empty()) fail("it is truncated or damaged ({}); {}", first, cure);
}

}  // namespace inferry::media::ffmpeg
