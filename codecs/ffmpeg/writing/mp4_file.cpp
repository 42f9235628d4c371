#include "ffmpeg/writing/mp4_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "io/file_identity.h"

namespace inferry::media::ffmpeg {
namespace {

File create(const fs::path& path) {
  if (path.has_parent_path()) create_folders(path.parent_path());
  return {path, O_WRONLY | O_CREAT | O_TRUNC};
}

}  // namespace

Mp4File::Mp4File(const fs::path& path, std::string_view mark,
                 const std::function<void(AVFormatContext&)>& add_track)
    : file_(create(path)) {
  // FFmpeg 7 made the buffer const.
  const auto on_write = [](void* opaque, auto* data, int count) {
    auto& self = *static_cast<Mp4File*>(opaque);
    try {
      if (self.write_failure_) return AVERROR(EIO);
      self.file_.write({reinterpret_cast<const char*>(data), static_cast<std::size_t>(count)});
      self.written_ += count;
      return count;
    } catch (...) {
      self.write_failure_ = std::current_exception();
      return AVERROR(EIO);
    }
  };
  io_ = own(avio_alloc_context(static_cast<std::uint8_t*>(av_malloc(io_buffer_size)), io_buffer_size, 1, this,
                               nullptr, on_write, nullptr));
  AVFormatContext* format = nullptr;
  check(avformat_alloc_output_context2(&format, nullptr, "mp4", nullptr), "write MP4");
  format_.reset(format);
  format->pb = io_.get();
  av_opt_set(format->priv_data, "movflags", "frag_custom+empty_moov+default_base_moof", 0);
  add_track(*format);
  const int status = avformat_write_header(format, nullptr);
  avio_write(io_.get(), reinterpret_cast<const unsigned char*>(mark.data()), static_cast<int>(mark.size()));
  check_written(status);
  header_size_ = whole_size_;
}

void Mp4File::write(AVPacket& packet) {
  release_held(packet.dts);
  av_packet_move_ref(held_.get(), &packet);
}

void Mp4File::release_held(std::int64_t next_dts) {
  if (held_->data == nullptr) return;
  duration_ = next_dts - held_->dts;
  mux_held();
}

void Mp4File::end_fragment() {
  if (!std::exchange(has_open_fragment_, false)) return;
  check_written(av_write_frame(format_.get(), nullptr));
  fragment_dts_ = last_dts_;
  fragment_start_ = Clock::now();
}

void Mp4File::finish() {
  if (held_->data != nullptr) mux_held();
  check_written(av_write_trailer(format_.get()));
}

void Mp4File::mux_held() {
  constexpr int second = VideoEncoder::ticks_per_second;
  last_dts_ = held_->dts;
  held_->duration = duration_;
  av_packet_rescale_ts(held_.get(), {1, second}, format_->streams[0]->time_base);
  check_written(av_write_frame(format_.get(), held_.get()));
  av_packet_unref(held_.get());
  has_open_fragment_ = true;
  if (last_dts_ - fragment_dts_ >= second || Clock::now() - fragment_start_ >= std::chrono::seconds(1))
    end_fragment();
}

void Mp4File::check_written(int status) {
  avio_flush(io_.get());
  if (write_failure_) {
    keep_what_plays();
    std::rethrow_exception(write_failure_);
  }
  check(status, "write MP4");
  whole_size_ = written_;
}

/// A full disk takes part of a fragment. A file that has no whole one is of no use.
void Mp4File::keep_what_plays() const {
  const bool is_cut = ftruncate(file_.descriptor(), whole_size_) == 0;  // Fails for a device or a pipe.
  if (is_cut && whole_size_ == header_size_) unlink(behind_links(file_.name()).c_str());
}

}  // namespace inferry::media::ffmpeg
