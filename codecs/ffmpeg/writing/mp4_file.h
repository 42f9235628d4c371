#pragma once

#include <chrono>
#include <exception>
#include <functional>

#include "ffmpeg/writing/video_encoder.h"
#include "io/files.h"

namespace inferry::media::ffmpeg {

/// An MP4 of one video track. It has fragments of about a second, so that it plays even if its writer was
/// killed. Times are in the ticks of `VideoEncoder`.
class Mp4File {
 public:
  /// `mark` is a box that is put after the header.
  Mp4File(const fs::path& path, std::string_view mark,
          const std::function<void(AVFormatContext&)>& add_track);
  Mp4File(const Mp4File&) = delete;
  Mp4File& operator=(const Mp4File&) = delete;

  /// Takes the packet's content, and holds it until the next tells its duration.
  void write(AVPacket& packet);
  void release_held(std::int64_t next_dts);
  void end_fragment();
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  void mux_held();
  void check_written(int status);
  void keep_what_plays() const;

  File file_;
  std::exception_ptr write_failure_;
  off_t written_ = 0;
  off_t whole_size_ = 0;  // Up to the end of the header, or of the last whole fragment.
  off_t header_size_ = 0;
  Owned<AVIOContext> io_;
  Owned<AVFormatContext> format_;

  Owned<AVPacket> held_ = own(av_packet_alloc());
  std::int64_t duration_ = VideoEncoder::ticks_per_second / VideoEncoder::nominal_frame_rate;
  std::int64_t last_dts_ = 0;
  std::int64_t fragment_dts_ = 0;
  Clock::time_point fragment_start_ = Clock::now();
  bool has_open_fragment_ = false;
};

}  // namespace inferry::media::ffmpeg
