// FFmpeg's C API with owners and exceptions.
#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/channel_layout.h>
#include <libavutil/hwcontext.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswresample/swresample.h>
#include <libswscale/swscale.h>
}

#include <memory>
#include <string>

namespace inferry::media::ffmpeg {

struct Release {
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVCodecParameters* parameters) const { avcodec_parameters_free(&parameters); }
  void operator()(SwsContext* scaler) const { sws_freeContext(scaler); }
  void operator()(SwrContext* resampler) const { swr_free(&resampler); }
  void operator()(AVFormatContext* format) const {
    format->iformat != nullptr ? avformat_close_input(&format) : avformat_free_context(format);
  }
  void operator()(AVIOContext* io) const {
    av_freep(static_cast<void*>(&io->buffer));
    avio_context_free(&io);
  }
};

template <class T>
using Owned = std::unique_ptr<T, Release>;

template <class T>
Owned<T> own(T* allocated) {
  if (allocated == nullptr) throw std::bad_alloc();
  return Owned<T>(allocated);
}

inline constexpr bool is_bundled = INFERRY_FFMPEG_IS_BUNDLED;
inline constexpr std::string_view this_ffmpeg = is_bundled ? "the bundled FFmpeg" : "this FFmpeg";
inline constexpr std::string_view cure_for_lack =
    is_bundled                   ? "install the system's own, as by `apt install ffmpeg`"
    : INFERRY_FFMPEG_HAS_BUNDLED ? "install a fuller build, or try INFERRY_FFMPEG=bundled"
                                 : "install a fuller build";

/// "this FFmpeg has no PART; OTHER_CURE, or" how to get one that has.
std::string describe_lack(std::string_view part, std::string_view other_cure = {});

inline constexpr int io_buffer_size = 1 << 16;

/// Has FFmpeg read through callbacks. `seek` may be null.
inline Owned<AVIOContext> custom_input(void* opaque, decltype(AVIOContext::read_packet) read,
                                       decltype(AVIOContext::seek) seek) {
  auto* buffer = static_cast<std::uint8_t*>(av_malloc(io_buffer_size));
  return own(avio_alloc_context(buffer, io_buffer_size, 0, opaque, read, nullptr, seek));
}

inline std::string_view bytes_of(const AVPacket& packet) {
  return {reinterpret_cast<const char*>(packet.data), static_cast<std::size_t>(packet.size)};
}

/// Sends FFmpeg's messages to the log, redacted.
void forward_ffmpeg_log();

/// Takes the first error that FFmpeg has logged on this thread since the last call. Its return codes say
/// less.
std::string take_logged_error();
bool has_logged_error();
bool logged_error_holds(std::string_view words);

/// The same for a demuxer's errors alone. A decoder also complains of what does no harm.
std::string take_demuxer_error();

std::string describe_status(int status);

/// Throws "cannot ACTION: CAUSE" for a negative status.
void check(int status, std::string_view action);

/// With new, uninitialised pixels. `format` is an `AVPixelFormat`.
Owned<AVFrame> allocate_picture(int format, int width, int height);

}  // namespace inferry::media::ffmpeg
