#include "ffmpeg/ffmpeg_media.h"

#include "ffmpeg/cameras/live_reader.h"
#include "ffmpeg/cameras/recording_reader.h"
#include "ffmpeg/decoding/audio_reader.h"
#include "ffmpeg/decoding/video_reader.h"
#include "ffmpeg/libraries.h"
#include "ffmpeg/pictures/still.h"
#include "ffmpeg/status.h"
#include "ffmpeg/writing/mp4_writer.h"
#include "ffmpeg/writing/packet_writer.h"
#include "ffmpeg/writing/rtsp_writer.h"

namespace inferry::media::ffmpeg {
namespace {

/// A process has one module, so every connection is of its making.
std::unique_ptr<CameraInput> as_input(std::unique_ptr<CameraConnection> connection) {
  return std::unique_ptr<CameraInput>(static_cast<CameraInput*>(connection.release()));
}

class FfmpegMedia final : public Media {
 public:
  Frame decode_image(std::string& file, std::optional<PictureFormat> format,
                     std::string_view name) const override {
    return decode_still(file, format, name);
  }
  std::string encode_png(const Frame& rgb) const override { return ffmpeg::encode_png(rgb); }

  std::unique_ptr<VideoReader> read_video(ByteStream stream, const Decoding& decoding) const override {
    return std::make_unique<VideoFileReader>(std::move(stream), decoding);
  }
  std::unique_ptr<AudioReader> read_audio(ByteStream stream, int sample_rate,
                                          const Decoding& decoding) const override {
    return std::make_unique<AudioFileReader>(std::move(stream), sample_rate, decoding);
  }

  std::unique_ptr<CameraConnection> connect(const Camera& camera, double timeout,
                                            const std::atomic<bool>* stop) const override {
    return std::make_unique<CameraInput>(camera, timeout, stop);
  }
  std::unique_ptr<CameraReader> read_live(std::unique_ptr<CameraConnection> connection,
                                          const Decoding& decoding,
                                          std::function<void()> on_arrival) const override {
    return open_live(as_input(std::move(connection)), decoding, std::move(on_arrival));
  }
  std::unique_ptr<VideoReader> read_recording(std::unique_ptr<CameraConnection> connection,
                                              const Decoding& decoding) const override {
    return std::make_unique<RecordingReader>(as_input(std::move(connection)), decoding);
  }

  int longest_side() const override {
    static const int side = h264_encoder() != nullptr ? 16384 : 8190;  // The limits of x264 and of MPEG-4.
    return side;
  }
  std::unique_ptr<VideoWriter> write_mp4(const fs::path& path, Size size,
                                         std::string_view mark) const override {
    return open_mp4(path, size, mark);
  }
  std::unique_ptr<PacketEncoder> encode_packets(Size size, std::shared_ptr<PacketSink> sink) const override {
    return open_packet_encoder(size, std::move(sink));
  }
  std::unique_ptr<PacketWriter> write_packets(const fs::path& path, const Packet& first, Size stored,
                                              std::string_view mark) const override {
    return open_packet_writer(path, first, stored, mark);
  }
  std::unique_ptr<VideoWriter> write_rtsp(const Url& server, const Trust& trust, Size size,
                                          const std::atomic<bool>* stop) const override {
    return std::make_unique<RtspWriter>(server, trust, size, stop);
  }

  FfmpegStatus status() const override { return own_status(); }
  std::vector<DeviceStatus> decoders() const override { return decoder_statuses(); }
};

}  // namespace

const Media& open_media() {
  check_libraries();
  forward_ffmpeg_log();
  static const FfmpegMedia instance{};
  return instance;
}

}  // namespace inferry::media::ffmpeg
