#pragma once

#include <list>

#include "media/camera.h"
#include "media/http_input.h"
#include "media/rtsp.h"

namespace inferry::media {

/// One connection to a camera, and the packets of its video. Errors do not name the camera.
class CameraInput {
 public:
  CameraInput(const Camera& camera, Watchdog& watchdog);
  CameraInput(const CameraInput&) = delete;
  CameraInput& operator=(const CameraInput&) = delete;
  ~CameraInput();

  /// Null at the end of a recording. The end of anything else is an error.
  Owned<AVPacket> read();

  const AVFormatContext& container() const { return *format_; }
  AVStream& track() const { return *track_; }

  /// Whether it is a file on a web server, which has an end.
  bool is_recording() const { return is_recording_; }

  /// Whether its packets come faster than they are to be shown.
  bool comes_in_bursts() const { return is_recording_ || is_playlist_; }

 private:
  using Options = std::map<std::string, std::string>;

  void open(Owned<AVFormatContext> format, const std::string& address, const std::string& kind,
            const Options& options);
  void open_device();
  void open_rtsp();
  void open_http();
  int open_part(AVIOContext** io, const char* address, AVDictionary** options);
  void close_part(const AVIOContext* io);
  [[noreturn]] void fail_with(int status) const;

  const Camera& camera_;
  Watchdog& watchdog_;
  RtspLeash leash_;
  std::list<HttpInput> http_;  // The resource that was named, and then the open parts of a playlist.
  std::string part_failure_;
  Owned<AVFormatContext> format_;
  AVStream* track_ = nullptr;
  bool is_recording_ = false;
  bool is_playlist_ = false;
};

}  // namespace inferry::media
