#include "ffmpeg/writing/rtsp_writer.h"

#include "core/error.h"

namespace inferry::media::ffmpeg {
namespace {

constexpr double publishing_timeout = 10;

}  // namespace

void RtspWriter::check_sent(int status) const {
  if (status < 0) throw Error(describe_network_status(status, watchdog_));
}

RtspWriter::RtspWriter(const Url& server, const Trust& trust, Size size, const std::atomic<bool>* stop)
    : encoder_(size), watchdog_(publishing_timeout, stop) {
  const std::string address = guard_.reach(server, trust);
  AVFormatContext* format = nullptr;
  check(avformat_alloc_output_context2(&format, nullptr, "rtsp", address.c_str()), "publish RTSP");
  format_.reset(format);
  guard_.attach(*format);
  av_opt_set(format->priv_data, "rtsp_transport", "tcp", 0);
  encoder_.add_track(*format);
  take_logged_error();
  check_sent(avformat_write_header(format, nullptr));
}

RtspWriter::~RtspWriter() {
  watchdog_.allow_teardown();
  av_write_trailer(format_.get());  // It also closes the socket.
}

void RtspWriter::write(const Frame& rgb) {
  encoder_.encode(&rgb, [&](AVPacket& packet) {
    av_packet_rescale_ts(&packet, {1, VideoEncoder::ticks_per_second}, format_->streams[0]->time_base);
    watchdog_.feed();
    check_sent(av_write_frame(format_.get(), &packet));
    // FFmpeg does not pass on the failure of a write to its socket.
    if (watchdog_.timed_out()) check_sent(AVERROR_EXIT);
  });
}

}  // namespace inferry::media::ffmpeg
