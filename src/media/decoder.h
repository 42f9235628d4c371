#pragma once

#include <exception>

#include "core/byte_stream.h"
#include "media/codec.h"

namespace inferry::media {

/// Decodes the main video or audio track of a stream. FFmpeg sees only those bytes: it cannot be made to
/// open another file or a host, and a file's name means nothing to it.
class Decoder {
 public:
  Decoder(ByteStream stream, AVMediaType type, const Decoding& decoding);

  /// Valid until the next call; null at the end. Damage is skipped, and thrown once the rest has been read.
  const AVFrame* next();

  AVFormatContext& container() const { return *format_; }
  AVStream& track() const { return *track_; }

 private:
  void open_container();
  void choose_track(AVMediaType type);
  void feed();
  void note_damage(std::string cause);
  void finish() const;

  ByteStream stream_;
  std::exception_ptr read_failure_;
  Owned<AVIOContext> io_;
  Owned<AVFormatContext> format_;
  AVStream* track_ = nullptr;
  std::optional<Codec> codec_;
  Owned<AVPacket> packet_ = own(av_packet_alloc());
  Owned<AVFrame> frame_ = own(av_frame_alloc());
  bool is_cut_riff_ = false;
  bool draining_ = false;
  std::int64_t frames_ = 0;
  std::string damage_;
};

}  // namespace inferry::media
