#include "ffmpeg/pictures/still.h"

#include "core/data/frame.h"
#include "core/error.h"
#include "ffmpeg/decoding/codec.h"
#include "ffmpeg/decoding/size_limits.h"
#include "ffmpeg/pictures/depth.h"
#include "ffmpeg/pictures/notices.h"
#include "ffmpeg/pictures/pixels.h"
#include "media/pictures/picture_tags.h"

namespace inferry::media::ffmpeg {
namespace {

AVCodecID decoder_for(std::optional<PictureFormat> format) {
  if (!format) return AV_CODEC_ID_TARGA;
  switch (*format) {
    case PictureFormat::jpeg: return AV_CODEC_ID_MJPEG;
    case PictureFormat::png: return AV_CODEC_ID_PNG;
    case PictureFormat::bmp: return AV_CODEC_ID_BMP;
    case PictureFormat::tiff: return AV_CODEC_ID_TIFF;
    case PictureFormat::webp: return AV_CODEC_ID_WEBP;
    case PictureFormat::pnm: return AV_CODEC_ID_PAM;
    default: return AV_CODEC_ID_NONE;
  }
}

/// FFmpeg would inflate a PNG's texts and colour profile, to any size. Under another name it skips them.
void hide_compressed_notes(std::string& png) {
  for (const Part& chunk : png_chunks(png)) {
    if (chunk.type == "zTXt" || chunk.type == "iTXt" || chunk.type == "iCCP")
      png[chunk.type.data() - png.data()] = 'x';
  }
}

}  // namespace

Frame decode_still(std::string& file, std::optional<PictureFormat> format, std::string_view name) {
  const AVCodecID id = decoder_for(format);
  check_picture_kind(file, id == AV_CODEC_ID_TARGA);
  take_logged_error();
  const AVCodec* decoder = software_decoder(id);
  if (decoder == nullptr)
    fail("{}", describe_lack(fmt::format("decoder for {}", avcodec_get_name(id)), "convert it to JPEG"));
  if (id == AV_CODEC_ID_PNG) hide_compressed_notes(file);
  const DeclaredDepth depth(file);
  const Owned<AVCodecContext> codec = own(avcodec_alloc_context3(decoder));
  codec->max_pixels = max_picture_pixels;
  codec->discard_damaged_percentage = 0;
  check(avcodec_open2(codec.get(), decoder, nullptr), "start its decoder");
  const Owned<AVPacket> packet = own(av_packet_alloc());
  packet->data = reinterpret_cast<std::uint8_t*>(file.data());  // The decoder makes its own, padded copy.
  packet->size = static_cast<int>(file.size());
  const Owned<AVFrame> decoded = own(av_frame_alloc());
  int status = avcodec_send_packet(codec.get(), packet.get());
  if (status >= 0) status = avcodec_receive_frame(codec.get(), decoded.get());
  if (status == AVERROR(ENOMEM)) throw std::bad_alloc();
  if (status < 0) check_refused_size(check_picture_size);
  if (status == AVERROR_PATCHWELCOME)
    fail("it is a kind of {} that FFmpeg cannot read ({}); convert it to PNG", decoder->name,
         describe_status(status));
  // It leaves a TIFF's bad strips blank, and says so only in the log.
  if (status < 0 || (id == AV_CODEC_ID_TIFF && has_logged_error()))
    fail("it is truncated or damaged ({}); copy it again", describe_status(status));
  if (id == AV_CODEC_ID_TIFF) decoded->color_range = AVCOL_RANGE_JPEG;  // FFmpeg leaves its YCbCr untagged.
  depth.apply(*decoded);
  announce_depth(name, *decoded);
  Owned<SwsContext> scaler;
  return to_frame(*decoded, scaler);
}

std::string encode_png(const Frame& rgb) {
  const AVCodec* png = avcodec_find_encoder(AV_CODEC_ID_PNG);
  if (png == nullptr) fail("{}", describe_lack("PNG encoder", "save it as .jpg"));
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
  return std::string(bytes_of(*packet));
}

}  // namespace inferry::media::ffmpeg
