#pragma once

#include <list>

#include "ffmpeg/cameras/http_input.h"
#include "ffmpeg/cameras/rtsp_guard.h"
#include "ffmpeg/decoding/truncation.h"
#include "media/module/media.h"

namespace inferry::media::ffmpeg {

std::string describe_damage(std::string_view cause);

/// A connection, and the packets of its video. One that holds a `picture` has no packets, container or track.
class CameraInput : public CameraConnection {
 public:
  CameraInput(const Camera& camera, double timeout, const std::atomic<bool>* stop);
  ~CameraInput() override;

  const std::string& name() const { return camera_.shown; }
  bool is_recording() const override { return is_recording_; }
  std::string_view picture() const override { return picture_; }

  /// Null at the end of a recording. The end of anything else is an error.
  Owned<AVPacket> read();

  /// Throws if the recording that has ended was cut or damaged.
  void check_whole();

  AVFormatContext& container() const { return *format_; }
  AVStream& track() const { return *track_; }

  /// Whether its packets come faster than they are to be shown.
  bool comes_in_bursts() const { return !http_.empty() && (is_recording_ || is_playlist_); }

  // From any thread.
  void cancel() { watchdog_.cancel(); }
  bool stopped() const { return watchdog_.stopped(); }

 private:
  using Options = std::map<std::string, std::string>;

  void connect();
  void open(Owned<AVFormatContext> format, const std::string& address, const std::string& kind,
            const Options& options);
  void open_device();
  void open_rtsp();
  void open_http();
  Owned<AVFormatContext> http_format();
  void open_playlist();
  void open_body(bool is_file);
  int open_part(AVIOContext** io, const char* address, AVDictionary** options);
  void close_part(const AVIOContext* io);
  void choose_track();
  void note_recorded(const AVPacket& packet);
  bool has_played_range() const;
  void check_downloads() const;
  [[noreturn]] void fail_with(int status) const;

  const Camera& camera_;
  Trust trust_;
  Watchdog watchdog_;
  RtspGuard rtsp_;
  std::list<HttpInput> http_;  // The resource that was named, and then the open parts of a playlist.
  std::string part_failure_;
  Owned<AVFormatContext> format_;
  AVStream* track_ = nullptr;
  bool is_recording_ = false;
  bool is_playlist_ = false;

  // Of a recording.
  std::string_view picture_;
  std::optional<Truncation> truncation_;
  std::string damage_;
  bool lacks_part_ = false;
  bool has_timed_out_ = false;
  double range_ = 0;  // In seconds, as an RTSP server states it.
  std::optional<double> first_stamp_;
  double played_ = 0;
  double step_ = 0;
};

}  // namespace inferry::media::ffmpeg
