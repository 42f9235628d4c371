#include "ffmpeg/cameras/camera_input.h"

#include <algorithm>
#include <span>
#include <thread>

#include "core/error.h"
#include "core/text.h"
#include "ffmpeg/decoding/container.h"
#include "ffmpeg/libraries.h"

namespace inferry::media::ffmpeg {
namespace {

/// A device lends its own few buffers, which vanish when it is closed.
Owned<AVPacket> copy_of(const AVPacket& lent) {
  Owned<AVPacket> packet = own(av_packet_alloc());
  check(av_new_packet(packet.get(), lent.size), "copy a picture");
  check(av_packet_copy_props(packet.get(), &lent), "copy a picture");
  std::copy_n(lent.data, lent.size, packet->data);
  return packet;
}

}  // namespace

std::string describe_damage(std::string_view cause) {
  return fmt::format("it is truncated or damaged ({}); put it on the server again", cause);
}

CameraInput::CameraInput(const Camera& camera, double timeout, const std::atomic<bool>* stop)
    : camera_(camera), trust_(camera.trust), watchdog_(timeout, stop), rtsp_(watchdog_) {
  take_logged_error();
  try {
    connect();
  } catch (const Error& error) {
    if (is_recording_) throw BadRecording(error.what());
    throw;
  }
}

void CameraInput::connect() {
  if (!camera_.url) {
    open_device();
    return choose_track();
  }
  camera_.url->scheme.starts_with("rtsp") ? open_rtsp() : open_http();
  if (!picture_.empty()) return;
  watchdog_.feed();
  // What this leaves unknown, the decoder finds out at the next key frame.
  if (!is_recording_ || http_.empty()) format_->max_analyze_duration = AV_TIME_BASE;
  if (!is_recording_) format_->fps_probe_size = 0;
  take_demuxer_error();
  look_ahead(*format_);
  damage_ = take_demuxer_error();
  has_timed_out_ = watchdog_.timed_out();
  if (watchdog_.stopped() || (has_timed_out_ && !is_recording_)) fail_with(AVERROR_EXIT);
  choose_track();
}

void CameraInput::choose_track() {
  const std::span tracks(format_->streams, format_->nb_streams);
  const int best = av_find_best_stream(format_.get(), AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0);
  for (AVStream* each : tracks) {
    const bool is_video = each->codecpar->codec_type == AVMEDIA_TYPE_VIDEO;
    if (track_ == nullptr && (best >= 0 ? each->index == best : is_video)) track_ = each;
    if (each != track_) each->discard = AVDISCARD_ALL;
  }
  if (track_ != nullptr) return;
  check_downloads();
  fail("it has no video; check the path");
}

CameraInput::~CameraInput() { watchdog_.allow_teardown(); }

void CameraInput::open(Owned<AVFormatContext> format, const std::string& address, const std::string& kind,
                       const Options& options) {
  auto* demuxer = av_find_input_format(kind.c_str());
  if (demuxer == nullptr) fail("{}", describe_lack("reader for " + kind));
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
  rtsp_.attach(*format, camera_.uses_udp);
  Options options{{"rtsp_transport", camera_.uses_udp ? "udp" : "tcp"}, {"allowed_media_types", "video"}};
  // Only the camera's own packets count, and a key frame's all come at once.
  if (camera_.uses_udp) options.insert({{"rtsp_flags", "filter_src"}, {"buffer_size", "4194304"}});
  open(std::move(format), rtsp_.reach(*camera_.url, trust_), "rtsp", options);
  // A live stream's range has no end, or one that is made up. Later, FFmpeg would guess a duration.
  constexpr std::int64_t a_week = std::int64_t{7} * 24 * 3600 * AV_TIME_BASE;
  is_recording_ = format_->duration > 0 && format_->duration < a_week;
  if (is_recording_) range_ = static_cast<double>(format_->duration) / AV_TIME_BASE;
}

void CameraInput::open_http() {
  Download& http = http_.emplace_back(*camera_.url, nullptr, trust_, watchdog_).body();
  switch (http.sniff_content()) {
    case HttpContent::page: fail("it is a web page; name the stream that the page shows");
    case HttpContent::playlist: return open_playlist();
    case HttpContent::pictures: return open(http_format(), "", "mpjpeg", {});
    case HttpContent::file: return open_body(true);
    case HttpContent::unknown: return open_body(false);
    case HttpContent::picture:
      is_recording_ = true;
      picture_ = http.peek(0);
      check_downloads();
  }
}

Owned<AVFormatContext> CameraInput::http_format() {
  Owned<AVFormatContext> format = own(avformat_alloc_context());
  format->pb = http_.front().io();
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
  return format;
}

void CameraInput::open_playlist() {
  constexpr std::size_t longest = std::size_t{4} << 20U;
  Download& http = http_.front().body();
  is_playlist_ = true;
  const bool is_finished = http.peek(longest).find("#EXT-X-ENDLIST") != std::string_view::npos;
  try {
    // Keeping a connection is for FFmpeg's own client. A part must not be a playlist of another kind.
    open(http_format(), http.address(), "hls",
         {{"http_persistent", "0"},
          {"http_multiple", "0"},
          {"format_whitelist", "hls,mpegts,mov,aac,ac3,eac3,mp3,webvtt"}});
  } catch (const Error&) {
    is_recording_ = is_finished && lacks_part_;
    throw;
  }
  // Only a finished one has a duration by now. Later, FFmpeg would guess one.
  is_recording_ = format_->duration > 0;
  if (!is_recording_) return;
  for (const HttpInput& part : http_) part.body().take_as_file();
}

void CameraInput::open_body(bool is_file) {
  constexpr std::size_t head_size = 2048;  // FFmpeg's probe waits for as much.
  Download& http = http_.front().body();
  if (is_file) http_.front().allow_seeking();
  const std::string head(http.peek(head_size).substr(0, 2 * head_size));
  const std::string kind = choose_demuxer(*http_.front().io(), head);
  is_recording_ = is_file && (!kind.empty() || http.is_offered_as_media());
  if (kind.empty()) fail_with(AVERROR_INVALIDDATA);
  open(http_format(), "", kind, {});
  const Truncation& truncation = truncation_.emplace(head);
  // Those do so only if they were whole when they were written. With no bytes, they would then be cut.
  const bool can_state_length = kind == "matroska" || kind == "avi" || kind == "flv" || kind == "asf";
  is_recording_ |= can_state_length && truncation.is_cut(*format_, 0);
  if (is_recording_) http.take_as_file();
}

int CameraInput::open_part(AVIOContext** io, const char* address, AVDictionary** options) {
  if (!is_playlist_) return AVERROR(EPERM);
  try {
    HttpInput& part = http_.emplace_back(*camera_.url, address, trust_, watchdog_);
    if (is_recording_) part.body().take_as_file();
    *io = part.io();
    // A part may be a range of a larger file.
    const AVDictionaryEntry* offset =
        options != nullptr ? av_dict_get(*options, "offset", nullptr, 0) : nullptr;
    if (offset != nullptr) avio_seek(*io, parse_number<std::int64_t>(offset->value).value_or(0), SEEK_SET);
    return 0;
  } catch (const OtherServer& error) {
    part_failure_ = error.what();
  } catch (const std::exception& error) {
    part_failure_ = error.what();
    lacks_part_ = true;
  }
  return AVERROR(EIO);
}

void CameraInput::close_part(const AVIOContext* io) {
  const auto part = std::ranges::find(std::next(http_.begin()), http_.end(), io, &HttpInput::io);
  if (part == http_.end()) return;
  // FFmpeg goes on with the next one, without a word.
  if (!part->body().failure().empty()) {
    part_failure_ = part->body().failure();
    lacks_part_ = true;
  }
  http_.erase(part);
}

void CameraInput::check_downloads() const {
  if (!part_failure_.empty()) throw Error(part_failure_);
  for (const HttpInput& http : http_) {
    if (!http.body().failure().empty()) throw Error(http.body().failure());
  }
}

void CameraInput::fail_with(int status) const {
  check_downloads();
  if (is_recording_ && !http_.empty() && !watchdog_.expired())
    throw Error(describe_damage(describe_status(status)));
  if (status == AVERROR(EPROTONOSUPPORT) && camera_.url && camera_.url->scheme == "rtsp")
    fail("it offers no video over {}; give --rtsp-transport {}", camera_.uses_udp ? "UDP" : "TCP",
         camera_.uses_udp ? "tcp" : "udp");
  if (camera_.url) throw Error(describe_network_status(status, watchdog_));
  if (status == AVERROR(EAGAIN)) fail("it gave no picture for {:g} s; check its cable", watchdog_.seconds());
  if (status == AVERROR(ENOENT)) fail("there is no such device; plug it in");
  if (status == AVERROR(EACCES)) fail("it may not be opened; join the group video");
  throw Error(describe_status(status));
}

Owned<AVPacket> CameraInput::read() {
  Owned<AVPacket> packet = own(av_packet_alloc());
  if (!has_timed_out_) watchdog_.feed();
  while (true) {
    take_logged_error();
    take_demuxer_error();
    av_packet_unref(packet.get());
    const int status = av_read_frame(format_.get(), packet.get());
    // A demuxer that skips damage, or meets an early end, often says so only in the log.
    if (is_recording_ && damage_.empty()) damage_ = take_demuxer_error();
    // When FFmpeg gives up, it first hands out what its parser has held back. That is no sign of life.
    has_timed_out_ = watchdog_.timed_out();
    if (has_timed_out_ && !is_recording_) fail_with(AVERROR_EXIT);
    if (status >= 0 && packet->stream_index == track_->index && packet->size > 0) break;
    if (is_recording_ && status >= 0 && !watchdog_.stopped()) continue;
    // An RTSP server may end a recording in any way: with a word, by hanging up, or by saying no more.
    if (is_recording_ && (has_played_range() || (status == AVERROR_EOF && !has_timed_out_))) {
      check_downloads();
      return nullptr;
    }
    if (watchdog_.expired() || (status < 0 && status != AVERROR(EAGAIN))) fail_with(std::min(status, -1));
    if (status < 0) std::this_thread::sleep_for(std::chrono::milliseconds(4));
  }
  is_recording_ ? note_recorded(*packet) : part_failure_.clear();
  return camera_.url ? std::move(packet) : copy_of(*packet);
}

void CameraInput::note_recorded(const AVPacket& packet) {
  if (truncation_) truncation_->note(packet);
  if (range_ == 0 || packet.pts == AV_NOPTS_VALUE) return;
  const double stamp = static_cast<double>(packet.pts) * av_q2d(track_->time_base);
  const double played = stamp - first_stamp_.emplace(first_stamp_.value_or(stamp));
  step_ = played > played_ ? played - played_ : step_;
  played_ = std::max(played_, played);
  constexpr double patience_at_the_end = 2;
  if (has_played_range()) watchdog_.shorten(patience_at_the_end + step_);
}

bool CameraInput::has_played_range() const {
  constexpr double slack = 0.25;  // The range is that of the longest track, which may be the sound.
  // The last frame lasts a step, and FFmpeg may give the first no time.
  return range_ > 0 && first_stamp_ && played_ + 2 * step_ + slack >= range_;
}

void CameraInput::check_whole() {
  if (range_ > 0 && !has_played_range())
    fail("it broke off after {:.1f} of {:.1f} s; check the server and the network", played_, range_);
  if (truncation_) {
    const std::int64_t size = http_.front().body().measure();
    const bool is_cut = truncation_->is_cut(*format_, size);
    check_downloads();
    if (is_cut) fail("it is truncated after {} bytes; put it on the server again", size);
  }
  if (!damage_.empty()) throw Error(describe_damage(damage_));
}

}  // namespace inferry::media::ffmpeg
