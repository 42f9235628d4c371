#include "media/camera_input.h"

#include <dlfcn.h>

#include <span>
#include <thread>

#include "core/error.h"
#include "core/text.h"
#include "media/container.h"

namespace inferry::media {
namespace {

/// It brings some eighty libraries along, which would slow every start if it were linked.
void load_device_library() {
  // FFmpeg has always given the two libraries the same major version.
  static const std::string name = fmt::format("libavdevice.so.{}", LIBAVFORMAT_VERSION_MAJOR);
  static const bool is_loaded = [] {
    void* library = dlopen(name.c_str(), RTLD_LAZY);
    void* entry = library != nullptr ? dlsym(library, "avdevice_register_all") : nullptr;
    if (entry != nullptr) reinterpret_cast<void (*)()>(entry)();
    return entry != nullptr;
  }();
  if (!is_loaded) fail("V4L2 cameras need FFmpeg's {}; install it, and start again", name);
}

/// A device lends its own few buffers, which vanish when it is closed.
Owned<AVPacket> copy_of(const AVPacket& lent) {
  Owned<AVPacket> packet = own(av_packet_alloc());
  check(av_new_packet(packet.get(), lent.size), "copy a picture");
  check(av_packet_copy_props(packet.get(), &lent), "copy a picture");
  std::copy_n(lent.data, lent.size, packet->data);
  return packet;
}

}  // namespace

CameraInput::CameraInput(const Camera& camera, Watchdog& watchdog)
    : camera_(camera), watchdog_(watchdog), leash_(watchdog) {
  forward_ffmpeg_log();
  take_complaint();
  if (!camera.url) {
    open_device();
  } else {
    camera.url->scheme.starts_with("rtsp") ? open_rtsp() : open_http();
    watchdog_.feed();
    // What this leaves unknown, the decoder finds out at the next key frame.
    format_->max_analyze_duration = AV_TIME_BASE;
    format_->fps_probe_size = 0;
    look_ahead(*format_);
  }
  const std::span tracks(format_->streams, format_->nb_streams);
  const int best = av_find_best_stream(format_.get(), AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0);
  for (AVStream* each : tracks) {
    const bool is_video = each->codecpar->codec_type == AVMEDIA_TYPE_VIDEO;
    if (track_ == nullptr && (best >= 0 ? each->index == best : is_video)) track_ = each;
    if (each != track_) each->discard = AVDISCARD_ALL;
  }
  if (watchdog_.expired()) fail_with(AVERROR_EXIT);
  if (track_ == nullptr) fail("it has no video; check the path");
  is_recording_ = is_playlist_ ? format_->duration > 0 : !http_.empty() && http_.front().size();
}

CameraInput::~CameraInput() { watchdog_.allow_farewell(); }

void CameraInput::open(Owned<AVFormatContext> format, const std::string& address, const std::string& kind,
                       const Options& options) {
  auto* demuxer = av_find_input_format(kind.c_str());
  if (demuxer == nullptr) fail("this FFmpeg was built without {}; install a fuller build", kind);
  AVDictionary* dictionary = nullptr;
  for (const auto& [key, value] : options) av_dict_set(&dictionary, key.c_str(), value.c_str(), 0);
  AVFormatContext* opened = format.release();
  const int status = avformat_open_input(&opened, address.c_str(), demuxer, &dictionary);
  av_dict_free(&dictionary);
  format_.reset(opened);
  if (status < 0) fail_with(status);
}

void CameraInput::open_device() {
  load_device_library();
  Owned<AVFormatContext> format = own(avformat_alloc_context());
  format->flags |= AVFMT_FLAG_NONBLOCK;  // A read that blocks could not be interrupted.
  open(std::move(format), camera_.device, "v4l2", camera_.device_options);
}

void CameraInput::open_rtsp() {
  Owned<AVFormatContext> format = own(avformat_alloc_context());
  leash_.attach(*format);
  open(std::move(format), rtsp_address(*camera_.url), "rtsp",
       {{"rtsp_transport", "tcp"}, {"allowed_media_types", "video"}});
}

void CameraInput::open_http() {
  const HttpInput& http = http_.emplace_back(*camera_.url, camera_.url->address(), watchdog_);
  Owned<AVFormatContext> format = own(avformat_alloc_context());
  format->pb = http.io();
  format->protocol_whitelist = av_strdup("none");
  format->opaque = this;
  format->interrupt_callback = {[](void* dog) { return static_cast<Watchdog*>(dog)->expired() ? 1 : 0; },
                                &watchdog_};
  format->io_open = [](AVFormatContext* self, AVIOContext** io, const char* address, int,
                       AVDictionary** options) {
    return self->opaque != nullptr ? static_cast<CameraInput*>(self->opaque)->open_part(io, address, options)
                                   : AVERROR(EPERM);
  };
#if LIBAVFORMAT_VERSION_MAJOR >= 59
  format->io_close2 = [](AVFormatContext* self, AVIOContext* io) {
    static_cast<CameraInput*>(self->opaque)->close_part(io);
    return 0;
  };
#else
  format->io_close = [](AVFormatContext* self, AVIOContext* io) {
    static_cast<CameraInput*>(self->opaque)->close_part(io);
  };
#endif
  is_playlist_ = http.head().starts_with("#EXTM3U");
  if (is_playlist_) {
    // Keeping a connection is for FFmpeg's own client. A part must not be a playlist of another kind.
    open(std::move(format), http.address(), "hls",
         {{"http_persistent", "0"},
          {"http_multiple", "0"},
          {"format_whitelist", "hls,mpegts,mov,aac,ac3,eac3,mp3,webvtt"}});
  } else if (http.content_type().starts_with("text/html")) {
    fail("it is a web page; name the stream that the page shows");
  } else {
    const std::string kind =
        http.content_type().starts_with("multipart/") ? "mpjpeg" : choose_demuxer(*http.io(), http.head());
    if (kind.empty()) fail_with(AVERROR_INVALIDDATA);
    open(std::move(format), "", kind, {});
  }
}

int CameraInput::open_part(AVIOContext** io, const char* address, AVDictionary** options) {
  if (!is_playlist_) return AVERROR(EPERM);
  try {
    *io = http_.emplace_back(*camera_.url, address, watchdog_).io();
    // A part may be a range of a larger file.
    const AVDictionaryEntry* offset =
        options != nullptr ? av_dict_get(*options, "offset", nullptr, 0) : nullptr;
    if (offset != nullptr) avio_seek(*io, parse_number<std::int64_t>(offset->value).value_or(0), SEEK_SET);
    return 0;
  } catch (const std::exception& error) {
    part_failure_ = error.what();
    return AVERROR(EIO);
  }
}

void CameraInput::close_part(const AVIOContext* io) {
  http_.remove_if([&](const HttpInput& part) { return part.io() == io && &part != &http_.front(); });
}

void CameraInput::fail_with(int status) const {
  if (!part_failure_.empty()) throw Error(part_failure_);
  if (!http_.empty() && !http_.front().failure().empty()) throw Error(http_.front().failure());
  if (camera_.url) throw Error(describe_network_status(status, watchdog_));
  if (status == AVERROR(EAGAIN)) fail("it gave no picture for {:g} s; check its cable", watchdog_.seconds());
  if (status == AVERROR(ENOENT)) fail("there is no such device; plug it in");
  if (status == AVERROR(EACCES)) fail("it may not be opened; join the group video");
  throw Error(describe_status(status));
}

Owned<AVPacket> CameraInput::read() {
  Owned<AVPacket> packet = own(av_packet_alloc());
  watchdog_.feed();
  while (true) {
    take_complaint();
    av_packet_unref(packet.get());
    const int status = av_read_frame(format_.get(), packet.get());
    if (status >= 0 && packet->stream_index == track_->index && packet->size > 0) break;
    if (status == AVERROR_EOF && is_recording_ && http_.front().failure().empty() && part_failure_.empty())
      return nullptr;
    if (watchdog_.expired() || (status < 0 && status != AVERROR(EAGAIN))) fail_with(std::min(status, -1));
    if (status < 0) std::this_thread::sleep_for(std::chrono::milliseconds(4));
  }
  part_failure_.clear();
  return camera_.url ? std::move(packet) : copy_of(*packet);
}

}  // namespace inferry::media
