#include "ffmpeg/writing/mp4_writer.h"

#include "ffmpeg/writing/mp4_file.h"

namespace inferry::media::ffmpeg {
namespace {

class Mp4Writer : public VideoWriter {
 public:
  Mp4Writer(const fs::path& path, Size size, std::string_view mark)
      : encoder_(size), file_(path, mark, [this](AVFormatContext& format) { encoder_.add_track(format); }) {}

  void write(const Frame& rgb) override { encode(&rgb); }

  void finish() override {
    encode(nullptr);
    file_.finish();
  }

 private:
  void encode(const Frame* rgb) {
    encoder_.encode(rgb, [&](AVPacket& packet) {
      packet.dts = packet.pts;  // No frame is reordered.
      file_.write(packet);
    });
  }

  VideoEncoder encoder_;
  Mp4File file_;
};

}  // namespace

std::unique_ptr<VideoWriter> open_mp4(const fs::path& path, Size size, std::string_view mark) {
  return std::make_unique<Mp4Writer>(path, size, mark);
}

}  // namespace inferry::media::ffmpeg
