// What the library asks of the module in codecs/ffmpeg. It is private, for the two are built together.
// The module is never unloaded, so frames and exceptions may outlive whatever gave them.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "inferry/ffmpeg_status.h"
#include "inferry/frame.h"
#include "io/byte_stream.h"
#include "media/cameras/camera.h"
#include "media/decoding.h"
#include "media/module/packets.h"
#include "media/pictures/picture_format.h"

namespace inferry::media {

/// The frames of a video, in the order and with the times that they are shown.
class VideoReader {
 public:
  virtual ~VideoReader() = default;

  /// Empty at the end, or once its input is stopped. A damaged video gives what it can, and then throws.
  virtual std::optional<Frame> next() = 0;

  /// As the container states or implies it; 0 if it does not.
  virtual std::int64_t expected_frames() const { return 0; }
};

/// The sound of any file, as one channel of samples between -1 and 1 at the wanted rate.
class AudioReader {
 public:
  virtual ~AudioReader() = default;

  /// Appends some samples, and returns false once there are no more.
  virtual bool read(std::vector<float>& samples) = 0;
  virtual double expected_seconds() const = 0;
};

class VideoWriter {
 public:
  virtual ~VideoWriter() = default;

  /// Takes RGB of the writer's size, and shows it at its `time`.
  virtual void write(const Frame& rgb) = 0;

  /// Completes a file. A stream ends with its writer.
  virtual void finish() {}
};

/// What a server has is surely a recording, and cannot be opened. Calling again would not help.
class BadRecording : public Error {
 public:
  using Error::Error;
};

/// One connection to a camera or a recording. Errors do not name the camera.
class CameraConnection {
 public:
  virtual ~CameraConnection() = default;

  /// Whether it has an end: a file on a web server, a finished playlist, or RTSP with a finite range.
  virtual bool is_recording() const = 0;

  /// The bytes of a recording that is a single picture. That has no video to read.
  virtual std::string_view picture() const = 0;
};

/// The pictures of one connection to a camera. A decoder that is too slow skips to a key frame, and does not
/// fall ever further behind.
class CameraReader {
 public:
  struct Picture {
    Frame frame{};
    std::chrono::steady_clock::time_point arrived{};
    std::optional<double> stamp{};  ///< The camera's own time for it, in seconds from any origin.
    std::int64_t skipped = 0;       ///< Pictures before it that there was no time for.
  };

  virtual ~CameraReader() = default;

  /// Empty at the end of a recording. Throws when the connection is lost.
  virtual std::optional<Picture> next() = 0;
};

/// Any thread may call it. A video's `size` is one that `video_size_for` gave.
class Media {
 public:
  /// A file that is one packet, which it may change; with no `format`, a TGA. `name` is for the log.
  virtual Frame decode_image(std::string& file, std::optional<PictureFormat> format,
                             std::string_view name) const = 0;
  virtual std::string encode_png(const Frame& rgb) const = 0;

  virtual std::unique_ptr<VideoReader> read_video(ByteStream stream, const Decoding& decoding) const = 0;
  virtual std::unique_ptr<AudioReader> read_audio(ByteStream stream, int sample_rate,
                                                  const Decoding& decoding) const = 0;

  /// It gives up after `timeout` seconds of silence, or once `stop` is set. `camera` must outlive it.
  virtual std::unique_ptr<CameraConnection> connect(const Camera& camera, double timeout,
                                                    const std::atomic<bool>* stop) const = 0;

  /// Another thread calls `on_arrival` for each picture, before that is decoded or skipped. A recording is
  /// played in real time.
  virtual std::unique_ptr<CameraReader> read_live(std::unique_ptr<CameraConnection> connection,
                                                  const Decoding& decoding,
                                                  std::function<void()> on_arrival) const = 0;

  /// Loses no frame.
  virtual std::unique_ptr<VideoReader> read_recording(std::unique_ptr<CameraConnection> connection,
                                                      const Decoding& decoding) const = 0;

  /// Of a video that is written.
  virtual int longest_side() const = 0;

  /// `mark` is a box that is put after the header.
  virtual std::unique_ptr<VideoWriter> write_mp4(const fs::path& path, Size size,
                                                 std::string_view mark) const = 0;

  virtual std::unique_ptr<PacketEncoder> encode_packets(Size size,
                                                        std::shared_ptr<PacketSink> sink) const = 0;

  /// For packets from `first` on, which is yet to be written. `stored` is the size of their pictures.
  virtual std::unique_ptr<PacketWriter> write_packets(const fs::path& path, const Packet& first, Size stored,
                                                      std::string_view mark) const = 0;

  /// It gives up on a server that is silent for long, or once `stop` is set. Errors do not name the server.
  virtual std::unique_ptr<VideoWriter> write_rtsp(const Url& server, const Trust& trust, Size size,
                                                  const std::atomic<bool>* stop) const = 0;

  /// All but `passed_over`.
  virtual FfmpegStatus status() const = 0;
  virtual std::vector<DeviceStatus> decoders() const = 0;

 protected:
  ~Media() = default;  // Threads that were left behind may use it while the process exits.
};

/// Chooses an FFmpeg and loads its module, at the first call. Throws if there is none.
const Media& codecs();

}  // namespace inferry::media
