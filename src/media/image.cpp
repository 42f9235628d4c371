#include "media/image.h"

#include "core/error.h"
#include "core/frame.h"
#include "media/ffmpeg.h"
#include "media/jpeg.h"
#include "media/tiff_tags.h"
#include "media/video_reader.h"

namespace inferry::media {
namespace {

std::string encode_png(const Frame& rgb) {
  forward_ffmpeg_log();
  const AVCodec* png = avcodec_find_encoder(AV_CODEC_ID_PNG);
  if (png == nullptr) fail("this FFmpeg cannot write PNG; save it as .jpg");
  const Owned<AVCodecContext> codec = own(avcodec_alloc_context3(png));
  const Owned<AVFrame> frame = own(av_frame_alloc());
  frame->width = codec->width = rgb.size.width;
  frame->height = codec->height = rgb.size.height;
  frame->format = codec->pix_fmt = AV_PIX_FMT_RGB24;
  frame->data[0] = pixels_of(rgb);
  frame->linesize[0] = static_cast<int>(rgb.planes[0].stride);
  codec->time_base = {1, 1};
  codec->compression_level = 3;
  const Owned<AVPacket> packet = own(av_packet_alloc());
  check(avcodec_open2(codec.get(), png, nullptr), "encode it");
  check(avcodec_send_frame(codec.get(), frame.get()), "encode it");
  check(avcodec_receive_packet(codec.get(), packet.get()), "encode it");
  return {reinterpret_cast<const char*>(packet->data), static_cast<std::size_t>(packet->size)};
}

}  // namespace

Frame read_image(ByteStream stream) {
  const std::string bytes = stream.size() ? stream.read_all() : "";
  if (stream.size()) stream.seek(0, SEEK_SET);
  if (bytes.starts_with("\xFF\xD8\xFF")) {
    if (std::optional<Frame> frame = decode_jpeg(bytes)) return *frame;
  }
  // FFmpeg gives a blank picture for the first of these, and calls the others damaged.
  const int compression = tiff_tag(bytes, TiffTag::compression).value_or(1);
  if (!bytes.starts_with("\x89PNG") &&
      (compression == 6 || compression == 7 || tiff_tag(bytes, TiffTag::sample_format) == 3)) {
    fail(
        "a TIFF with JPEG compression or floating-point samples, which inferry cannot read; convert it to "
        "PNG");
  }
  if (bytes.starts_with("RIFF") && bytes.find("ANIM") < 1024)
    fail("an animated WebP, which inferry cannot read; convert it to MP4 or GIF");
  std::optional<Frame> frame = VideoReader(std::move(stream)).next();
  if (!frame) fail("it holds no picture; copy it again");
  frame->pixel_aspect = 1;  // Viewers and annotation tools ignore the print resolution of an image.
  const int turn = tiff_tag(bytes, TiffTag::orientation).value_or(0);
  if (turn >= 1 && turn <= 8) frame->orientation = static_cast<Orientation>(turn);
  return *frame;
}

bool can_write_image(const fs::path& path) {
  const std::string extension = extension_of(path);
  return extension == ".jpg" || extension == ".jpeg" || extension == ".png";
}

void write_image(const fs::path& path, const Frame& rgb) {
  about(path.string(), [&] {
    if (!can_write_image(path)) fail_usage("pictures are saved as .jpg or .png; use one of those names");
    write_file(path, extension_of(path) == ".png" ? encode_png(rgb) : encode_jpeg(rgb));
  });
}

}  // namespace inferry::media

namespace inferry {

Frame Frame::read(const std::filesystem::path& file) {
  return about(file.string(), [&] { return media::read_image(ByteStream(file)); });
}

}  // namespace inferry
