#pragma once

#include <algorithm>
#include <exception>

#include "ffmpeg/decoding/decoder.h"
#include "ffmpeg/decoding/truncation.h"
#include "io/byte_stream.h"

namespace inferry::media::ffmpeg {

/// The packets of the main video or audio track of a stream. FFmpeg sees only those bytes: it cannot be made
/// to open another file or a host, and a file's name means nothing to it.
class Demuxer : public PacketSource {
 public:
  Demuxer(ByteStream stream, AVMediaType type);

  AVPacket* read() override;
  bool stopped() const override { return stream_.stopped(); }
  void check_whole(std::int64_t frames, const std::string& damage) const override;

  const std::string& name() const { return stream_.name(); }
  AVFormatContext& container() const { return *format_; }
  AVStream& track() const { return *track_; }
  /// 0 if the container does not say.
  double expected_seconds() const {
    return std::max(static_cast<double>(format_->duration), 0.0) / AV_TIME_BASE;
  }

 private:
  void open_container();
  void open_demuxer(const std::string& name);
  [[noreturn]] void fail_to_open(int status) const;
  void choose_track(AVMediaType type);

  ByteStream stream_;
  std::int64_t bytes_read_ = 0;  // With `has_ended_`, the size of a pipe.
  bool has_ended_ = false;
  Truncation truncation_;
  std::exception_ptr read_failure_;
  Owned<AVIOContext> io_;
  Owned<AVFormatContext> format_;
  AVStream* track_ = nullptr;
  Owned<AVPacket> packet_ = own(av_packet_alloc());
  std::string damage_;
};

}  // namespace inferry::media::ffmpeg
