#include "ffmpeg/writing/mp4_writer.h"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <exception>

#include "ffmpeg/writing/video_encoder.h"
#include "io/file_identity.h"

namespace inferry::media::ffmpeg {
namespace {

constexpr int ticks_per_second = VideoEncoder::ticks_per_second;

File create(const fs::path& path) {
  if (path.has_parent_path()) create_folders(path.parent_path());
  return {path, O_WRONLY | O_CREAT | O_TRUNC};
}

class Mp4Writer : public VideoWriter {
 public:
  Mp4Writer(const fs::path& path, Size size, std::string_view mark) : encoder_(size), file_(create(path)) {
    // FFmpeg 7 made the buffer const.
    const auto on_write = [](void* opaque, auto* data, int count) {
      auto& self = *static_cast<Mp4Writer*>(opaque);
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
    io_ = own(avio_alloc_context(static_cast<std::uint8_t*>(av_malloc(io_buffer_size)), io_buffer_size, 1,
                                 this, nullptr, on_write, nullptr));
    AVFormatContext* format = nullptr;
    check(avformat_alloc_output_context2(&format, nullptr, "mp4", nullptr), "write MP4");
    format_.reset(format);
    format->pb = io_.get();
    av_opt_set(format->priv_data, "movflags", "frag_custom+empty_moov+default_base_moof", 0);
    encoder_.add_track(*format);
    const int status = avformat_write_header(format, nullptr);
    avio_write(io_.get(), reinterpret_cast<const unsigned char*>(mark.data()), static_cast<int>(mark.size()));
    check_written(status);
    header_size_ = whole_size_;
  }

  void write(const Frame& rgb) override { encode(&rgb); }

  void finish() override {
    encode(nullptr);
    if (held_->data != nullptr) mux_held();
    check_written(av_write_trailer(format_.get()));
  }

 private:
  using Clock = std::chrono::steady_clock;

  void encode(const Frame* rgb) {
    encoder_.encode(rgb, [&](AVPacket& packet) {
      if (held_->data != nullptr) {
        duration_ = packet.pts - held_->pts;
        mux_held();
      }
      av_packet_move_ref(held_.get(), &packet);
    });
  }

  void check_written(int status) {
    avio_flush(io_.get());
    if (write_failure_) {
      keep_what_plays();
      std::rethrow_exception(write_failure_);
    }
    check(status, "write MP4");
    whole_size_ = written_;
  }

  /// A full disk takes part of a fragment. A file that has no whole one is of no use.
  void keep_what_plays() const {
    const bool is_cut = ftruncate(file_.descriptor(), whole_size_) == 0;  // Fails for a device or a pipe.
    if (is_cut && whole_size_ == header_size_) unlink(behind_links(file_.name()).c_str());
  }

  void mux_held() {
    const std::int64_t pts = held_->pts;
    held_->duration = duration_;
    av_packet_rescale_ts(held_.get(), {1, ticks_per_second}, format_->streams[0]->time_base);
    check_written(av_write_frame(format_.get(), held_.get()));
    av_packet_unref(held_.get());
    if (pts - fragment_pts_ >= ticks_per_second ||
        Clock::now() - fragment_start_ >= std::chrono::seconds(1)) {
      check_written(av_write_frame(format_.get(), nullptr));
      fragment_pts_ = pts;
      fragment_start_ = Clock::now();
    }
  }

  VideoEncoder encoder_;
  File file_;
  std::exception_ptr write_failure_;
  off_t written_ = 0;
  off_t whole_size_ = 0;  // Up to the end of the header, or of the last whole fragment.
  off_t header_size_ = 0;
  Owned<AVIOContext> io_;
  Owned<AVFormatContext> format_;

  Owned<AVPacket> held_ = own(av_packet_alloc());  // A frame's duration is known only when the next comes.
  std::int64_t duration_ = ticks_per_second / VideoEncoder::nominal_frame_rate;
  std::int64_t fragment_pts_ = 0;
  Clock::time_point fragment_start_ = Clock::now();
};

}  // namespace

std::unique_ptr<VideoWriter> open_mp4(const fs::path& path, Size size, std::string_view mark) {
  return std::make_unique<Mp4Writer>(path, size, mark);
}

}  // namespace inferry::media::ffmpeg
