#pragma once

#include "ffmpeg/ffmpeg.h"
#include "media/module/host.h"

namespace inferry::media::ffmpeg {

/// For FFmpeg to read. Its own client would follow a redirect or a playlist to any host, and checks no
/// certificate.
class HttpInput {
 public:
  HttpInput(const Url& named, const char* part, Trust& trust, Watchdog& watchdog)
      : body_(open_download(named, part, trust, watchdog)) {
    const auto on_read = [](void* opaque, std::uint8_t* buffer, int room) {
      Download& http = static_cast<HttpInput*>(opaque)->body();
      const std::size_t count = http.read({reinterpret_cast<char*>(buffer), static_cast<std::size_t>(room)});
      return count > 0 ? static_cast<int>(count) : http.failure().empty() ? AVERROR_EOF : AVERROR(EIO);
    };
    const auto on_seek = [](void* opaque, std::int64_t offset, int whence) -> std::int64_t {
      auto& self = *static_cast<HttpInput*>(opaque);
      Download& http = self.body();
      if ((whence & AVSEEK_SIZE) != 0) return http.size().value_or(AVERROR(ENOSYS));
      whence &= ~AVSEEK_FORCE;
      if (self.io_->seekable == 0 || (whence == SEEK_END && !http.size())) return AVERROR(ESPIPE);
      offset += whence == SEEK_CUR ? http.position() : whence == SEEK_END ? http.size().value_or(0) : 0;
      if (offset < 0) return AVERROR(EINVAL);
      http.seek(offset);
      return offset;
    };
    io_ = custom_input(this, on_read, on_seek);
    if (!body_->size()) io_->seekable = 0;
  }

  HttpInput& operator=(HttpInput&&) = delete;  // It stays in place, for the callbacks point to it.

  Download& body() const { return *body_; }
  AVIOContext* io() const { return io_.get(); }

  /// For a file that has no `size`.
  void allow_seeking() { io_->seekable = AVIO_SEEKABLE_NORMAL; }

 private:
  std::unique_ptr<Download> body_;
  Owned<AVIOContext> io_;
};

}  // namespace inferry::media::ffmpeg
