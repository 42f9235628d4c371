#include "media/video_writer.h"

extern "C" {
#include <libavutil/opt.h>
}
#include <fcntl.h>

#include <chrono>
#include <cmath>
#include <exception>

#include "core/error.h"
#include "media/ffmpeg.h"

namespace inferry::media {
namespace {

constexpr int ticks_per_second = 60000;  // MPEG-4 allows no more than 65535.
constexpr int nominal_frame_rate = 25;

Owned<AVCodecContext> open_encoder(Size size) {
  for (const char* name : {"libx264", "libopenh264", "mpeg4"}) {
    const AVCodec* encoder = avcodec_find_encoder_by_name(name);
    if (encoder == nullptr) continue;
    Owned<AVCodecContext> codec = own(avcodec_alloc_context3(encoder));
    codec->width = size.width;
    codec->height = size.height;
    codec->pix_fmt = AV_PIX_FMT_YUV420P;
    codec->colorspace = AVCOL_SPC_SMPTE170M;
    codec->color_range = AVCOL_RANGE_MPEG;
    codec->time_base = {1, ticks_per_second};
    codec->framerate = {nominal_frame_rate, 1};
    codec->gop_size = 2 * nominal_frame_rate;
    codec->max_b_frames = 0;
    codec->thread_count = 1;
    codec->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    if (std::string_view(name) == "libx264") {
      av_opt_set(codec->priv_data, "preset", "superfast", 0);
      av_opt_set(codec->priv_data, "tune", "zerolatency", 0);
    } else {
      codec->bit_rate = std::int64_t{6} * size.width * size.height;
    }
    if (avcodec_open2(codec.get(), encoder, nullptr) >= 0) return codec;
  }
  fail("this FFmpeg cannot encode {}x{} as H.264 or MPEG-4; install one with libx264", size.width,
       size.height);
}

File create(const fs::path& path) {
  if (path.has_parent_path()) create_folders(path.parent_path());
  return {path, O_WRONLY | O_CREAT | O_TRUNC};
}

}  // namespace

class VideoWriter::Impl {
 public:
  Impl(const fs::path& path, Size size) : codec_(open_encoder(size)), file_(create(path)) {
    // FFmpeg 7 made the buffer const.
    const auto write = [](void* opaque, auto* data, int count) {
      auto& self = *static_cast<Impl*>(opaque);
      try {
        self.file_.write({reinterpret_cast<const char*>(data), static_cast<std::size_t>(count)});
        return count;
      } catch (...) {
        self.write_failure_ = std::current_exception();
        return AVERROR(EIO);
      }
    };
    io_ = own(avio_alloc_context(static_cast<std::uint8_t*>(av_malloc(io_buffer_size)), io_buffer_size, 1,
                                 this, nullptr, write, nullptr));
    AVFormatContext* format = nullptr;
    check(avformat_alloc_output_context2(&format, nullptr, "mp4", nullptr), "write MP4");
    format_.reset(format);
    format->pb = io_.get();
    av_opt_set(format->priv_data, "movflags", "frag_custom+empty_moov+default_base_moof", 0);
    AVStream* track = avformat_new_stream(format, nullptr);
    if (track == nullptr) throw std::bad_alloc();
    track->time_base = codec_->time_base;
    check(avcodec_parameters_from_context(track->codecpar, codec_.get()), "write MP4");
    check_written(avformat_write_header(format, nullptr));

    yuv_->format = AV_PIX_FMT_YUV420P;
    yuv_->width = size.width;
    yuv_->height = size.height;
    check(av_frame_get_buffer(yuv_.get(), 0), "allocate a picture");
    scaler_ = own(sws_getContext(size.width, size.height, AV_PIX_FMT_RGB24, size.width, size.height,
                                 AV_PIX_FMT_YUV420P, SWS_BILINEAR, nullptr, nullptr, nullptr));
  }

  void write(const Frame& rgb) {
    check(av_frame_make_writable(yuv_.get()), "allocate a picture");
    const std::array<const std::uint8_t*, 4> planes{rgb.planes[0].data};
    const std::array<int, 4> strides{static_cast<int>(rgb.planes[0].stride)};
    sws_scale(scaler_.get(), planes.data(), strides.data(), 0, rgb.size.height, yuv_->data, yuv_->linesize);
    // Where times stand still or go back, as with a series of images, the video goes on at the nominal rate.
    const std::int64_t stamp = std::llround(rgb.time * ticks_per_second);
    if (last_pts_ < 0) origin_ = stamp;
    if (stamp - origin_ <= last_pts_) origin_ = stamp - last_pts_ - ticks_per_second / nominal_frame_rate;
    yuv_->pts = last_pts_ = stamp - origin_;
    encode(yuv_.get());
  }

  void finish() {
    encode(nullptr);
    if (held_->data != nullptr) mux_held();
    check_written(av_write_trailer(format_.get()));
  }

 private:
  using Clock = std::chrono::steady_clock;

  void check_written(int status) {
    avio_flush(io_.get());
    if (write_failure_) std::rethrow_exception(write_failure_);
    check(status, "write MP4");
  }

  void encode(const AVFrame* frame) {
    check(avcodec_send_frame(codec_.get(), frame), "encode a frame");
    const Owned<AVPacket> packet = own(av_packet_alloc());
    while (avcodec_receive_packet(codec_.get(), packet.get()) >= 0) {
      if (held_->data != nullptr) {
        duration_ = packet->pts - held_->pts;
        mux_held();
      }
      av_packet_move_ref(held_.get(), packet.get());
    }
  }

  void mux_held() {
    const std::int64_t pts = held_->pts;
    held_->duration = duration_;
    av_packet_rescale_ts(held_.get(), codec_->time_base, format_->streams[0]->time_base);
    check_written(av_write_frame(format_.get(), held_.get()));
    av_packet_unref(held_.get());
    if (pts - fragment_pts_ >= ticks_per_second ||
        Clock::now() - fragment_start_ >= std::chrono::seconds(1)) {
      check_written(av_write_frame(format_.get(), nullptr));
      fragment_pts_ = pts;
      fragment_start_ = Clock::now();
    }
  }

  Owned<AVCodecContext> codec_;
  File file_;
  std::exception_ptr write_failure_;
  Owned<AVIOContext> io_;
  Owned<AVFormatContext> format_;
  Owned<SwsContext> scaler_;
  Owned<AVFrame> yuv_ = own(av_frame_alloc());
  Owned<AVPacket> held_ = own(av_packet_alloc());  // A frame's duration is known only when the next comes.
  std::int64_t duration_ = ticks_per_second / nominal_frame_rate;
  std::int64_t origin_ = 0;
  std::int64_t last_pts_ = -1;
  std::int64_t fragment_pts_ = 0;
  Clock::time_point fragment_start_ = Clock::now();
};

VideoWriter::VideoWriter(const fs::path& path, Size size) {
  forward_ffmpeg_log();
  impl_ = std::make_unique<Impl>(path, size);
}
VideoWriter::~VideoWriter() = default;
void VideoWriter::write(const Frame& rgb) { impl_->write(rgb); }
void VideoWriter::finish() { impl_->finish(); }

}  // namespace inferry::media
