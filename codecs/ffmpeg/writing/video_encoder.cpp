#include "ffmpeg/writing/video_encoder.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "core/error.h"
#include "core/log.h"
#include "ffmpeg/writing/hardware_encoder.h"

namespace inferry::media::ffmpeg {
namespace {

constexpr std::array video_encoders{"libx264", "libopenh264", "mpeg4"};  // The best first.

Owned<AVCodecContext> open_encoder(Size size) {
  if (Owned<AVCodecContext> codec = open_hardware_encoder(size)) return codec;
  for (const char* name : video_encoders) {
    const AVCodec* encoder = avcodec_find_encoder_by_name(name);
    if (encoder == nullptr) continue;
    Owned<AVCodecContext> codec = encoder_context(*encoder, size);
    if (std::string_view(name) == "libx264") {
      av_opt_set(codec->priv_data, "preset", "superfast", 0);
      av_opt_set(codec->priv_data, "tune", "zerolatency", 0);
      av_opt_set(codec->priv_data, "forced-idr", "1", 0);
    } else if (encoder->id == AV_CODEC_ID_MPEG4) {
      // Its control of the bit rate starts so coarsely that flat colours are off.
      codec->flags |= AV_CODEC_FLAG_QSCALE;
      codec->global_quality = 4 * FF_QP2LAMBDA;
    } else {
      codec->bit_rate = std::int64_t{6} * size.width * size.height;
    }
    if (avcodec_open2(codec.get(), encoder, nullptr) < 0) continue;
    static std::atomic<bool> has_warned = false;
    if (encoder->id != AV_CODEC_ID_H264 && !has_warned.exchange(true))
      log::warning("{}", describe_lack_of_h264());
    return codec;
  }
  fail("{} cannot encode {}x{} as H.264 or MPEG-4; install an FFmpeg with libx264", this_ffmpeg, size.width,
       size.height);
}

}  // namespace

const char* h264_encoder() {
  for (const char* name : video_encoders) {
    const AVCodec* encoder = avcodec_find_encoder_by_name(name);
    if (encoder != nullptr && encoder->id == AV_CODEC_ID_H264) return name;
  }
  return nullptr;
}

std::string describe_lack_of_h264() {
  return fmt::format(
      "{} has no H.264 encoder, so video is written as MPEG-4 Part 2, which browsers do not play; {}",
      this_ffmpeg, is_bundled ? cure_for_lack : "install one with libx264");
}

Owned<AVCodecContext> encoder_context(const AVCodec& encoder, Size size) {
  Owned<AVCodecContext> codec = own(avcodec_alloc_context3(&encoder));
  codec->width = size.width;
  codec->height = size.height;
  codec->pix_fmt = AV_PIX_FMT_YUV420P;
  codec->colorspace = AVCOL_SPC_SMPTE170M;
  codec->color_range = AVCOL_RANGE_MPEG;
  codec->time_base = {1, VideoEncoder::ticks_per_second};
  codec->framerate = {VideoEncoder::nominal_frame_rate, 1};
  codec->gop_size = 2 * VideoEncoder::nominal_frame_rate;
  codec->max_b_frames = 0;
  codec->thread_count = 1;
  codec->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  return codec;
}

AVPixelFormat host_format_of(const AVCodecContext& codec) {
  return codec.hw_frames_ctx != nullptr ? AV_PIX_FMT_NV12 : codec.pix_fmt;
}

void encode_picture(AVCodecContext& codec, const AVFrame* picture, const PacketTaker& take) {
  Owned<AVFrame> uploaded;
  if (picture != nullptr && codec.hw_frames_ctx != nullptr) {
    uploaded = own(av_frame_alloc());
    check(av_hwframe_get_buffer(codec.hw_frames_ctx, uploaded.get(), 0), "allocate a picture on the device");
    check(av_hwframe_transfer_data(uploaded.get(), picture, 0), "send a picture to the device");
    check(av_frame_copy_props(uploaded.get(), picture), "copy a picture");
  }
  int status = avcodec_send_frame(&codec, uploaded ? uploaded.get() : picture);
  check(status, "encode a frame");
  const Owned<AVPacket> packet = own(av_packet_alloc());
  while ((status = avcodec_receive_packet(&codec, packet.get())) >= 0) take(*packet);
  if (status != AVERROR(EAGAIN) && status != AVERROR_EOF) check(status, "encode a frame");
}

VideoEncoder::VideoEncoder(Size size) : codec_(open_encoder(size)) {
  yuv_ = allocate_picture(host_format_of(*codec_), size.width, size.height);
  yuv_->quality = codec_->global_quality;
  scaler_ = own(sws_getContext(size.width, size.height, AV_PIX_FMT_RGB24, size.width, size.height,
                               host_format_of(*codec_), SWS_BILINEAR, nullptr, nullptr, nullptr));
}

void VideoEncoder::add_track(AVFormatContext& format) const {
  AVStream* track = avformat_new_stream(&format, nullptr);
  if (track == nullptr) throw std::bad_alloc();
  track->time_base = codec_->time_base;
  check(avcodec_parameters_from_context(track->codecpar, codec_.get()), "describe the video");
}

void VideoEncoder::fill(const Frame& rgb) {
  check(av_frame_make_writable(yuv_.get()), "allocate a picture");
  const std::array<const std::uint8_t*, 4> planes{rgb.planes[0].data};
  const std::array<int, 4> strides{static_cast<int>(rgb.planes[0].stride)};
  sws_scale(scaler_.get(), planes.data(), strides.data(), 0, rgb.size.height, yuv_->data, yuv_->linesize);
  // Where times stand still or go back, as with a series of images, the video goes on at the nominal rate.
  const std::int64_t stamp = std::llround(rgb.time * ticks_per_second);
  if (last_pts_ < 0) origin_ = stamp;
  if (stamp - origin_ <= last_pts_) origin_ = stamp - last_pts_ - ticks_per_second / nominal_frame_rate;
  yuv_->pts = last_pts_ = stamp - origin_;
  // A viewer waits for a key frame, so they come by the time too, however few pictures there are.
  const bool is_key = last_pts_ - key_pts_ >= std::int64_t{2} * ticks_per_second;
  yuv_->pict_type = is_key ? AV_PICTURE_TYPE_I : AV_PICTURE_TYPE_NONE;
  if (is_key) key_pts_ = last_pts_;  // Hardware gives its packet only some pictures later.
}

void VideoEncoder::encode(const Frame* rgb, const PacketTaker& take) {
  if (rgb != nullptr) fill(*rgb);
  encode_picture(*codec_, rgb != nullptr ? yuv_.get() : nullptr, [&](AVPacket& packet) {
    if ((packet.flags & AV_PKT_FLAG_KEY) != 0) key_pts_ = std::max(key_pts_, packet.pts);
    take(packet);
  });
}

}  // namespace inferry::media::ffmpeg
