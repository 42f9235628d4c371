#include "ffmpeg/decoding/codec.h"

#include <utility>

#include "core/error.h"
#include "core/threads/cpu_gate.h"
#include "ffmpeg/decoding/frame_converter.h"
#include "ffmpeg/decoding/hardware.h"
#include "ffmpeg/decoding/size_limits.h"
#include "media/pictures/picture_tags.h"

namespace inferry::media::ffmpeg {
namespace {

constexpr std::size_t most_replayed_packets = 100;

/// The others cost the processor less than fetching their pictures from a device would.
bool is_worth_hardware(AVCodecID id) {
  return id == AV_CODEC_ID_H264 || id == AV_CODEC_ID_HEVC || id == AV_CODEC_ID_VP9 || id == AV_CODEC_ID_AV1;
}

bool is_picture_file(AVCodecID id) {
  return id == AV_CODEC_ID_MJPEG || id == AV_CODEC_ID_PNG || id == AV_CODEC_ID_WEBP || id == AV_CODEC_ID_TIFF;
}

bool may_declare_depth(AVCodecID id) {
  return id == AV_CODEC_ID_PNG || id == AV_CODEC_ID_TIFF || id == AV_CODEC_ID_PAM ||
         id == AV_CODEC_ID_JPEG2000;
}

/// A device has few buffers, and would stall while a queue or a sink holds them.
int move_to_host(AVFrame& frame) {
  const Owned<AVFrame> host = own(av_frame_alloc());
  int status = 0;
  if (frame.hw_frames_ctx != nullptr) {
    status = av_hwframe_transfer_data(host.get(), &frame, 0);
  } else {
    host->format = frame.format;
    host->width = frame.width;
    host->height = frame.height;
    status = av_frame_get_buffer(host.get(), 0);
    if (status >= 0) status = av_frame_copy(host.get(), &frame);
  }
  if (status >= 0) status = av_frame_copy_props(host.get(), &frame);
  av_frame_unref(&frame);
  av_frame_move_ref(&frame, host.get());
  return status;
}

}  // namespace

const AVCodec* software_decoder(AVCodecID id) {
  void* position = nullptr;
  while (const AVCodec* codec = av_codec_iterate(&position)) {
    if (codec->id != id || av_codec_is_decoder(codec) == 0) continue;
    // FFmpeg's own decoder of AV1 only drives hardware.
    if ((codec->capabilities & (AV_CODEC_CAP_HARDWARE | AV_CODEC_CAP_EXPERIMENTAL)) == 0 &&
        std::string_view(codec->name) != "av1")
      return codec;
  }
  return nullptr;
}

Codec::Codec(const AVStream& track, Decoding decoding)
    : decoding_(std::move(decoding)), time_base_(track.time_base) {
  check_video_size(track.codecpar->width, track.codecpar->height);
  check(avcodec_parameters_copy(parameters_.get(), track.codecpar), "set up its decoder");
  if (parameters_->codec_type != AVMEDIA_TYPE_VIDEO) {
    decoding_.on_choice = {};
  } else if (decoding_.decoder == "auto") {
    if (is_worth_hardware(parameters_->codec_id)) hardware_ = detected_hardware();
  } else if (decoding_.decoder != "software") {
    hardware_ = decoding_.decoder;
  }
  if (hardware_.empty()) {
    open_software();
    return;
  }
  try {
    open(hardware_decoder(hardware_, parameters_->codec_id));
  } catch (const Error& error) {
    fall_back(error.what());
  }
}

void Codec::open(Owned<AVCodecContext> context) {
  context_ = std::move(context);
  check(avcodec_parameters_to_context(context_.get(), parameters_.get()), "set up its decoder");
  context_->pkt_timebase = time_base_;
  context_->thread_count = decoding_.threads;
  context_->max_pixels = max_padded_video_pixels;
  check(avcodec_open2(context_.get(), context_->codec, nullptr), "start its decoder");
}

void Codec::open_software() {
  const AVCodecID id = parameters_->codec_id;
  const AVCodec* codec = software_decoder(id);
  if (codec == nullptr)
    fail("{}", describe_lack(fmt::format("decoder for {}", avcodec_get_name(id)), "encode it otherwise"));
  open(own(avcodec_alloc_context3(codec)));
}

void Codec::fall_back(const std::string& reason) {
  fallback_ = fmt::format("{}: {}", std::exchange(hardware_, {}), reason);
  open_software();
}

void Codec::check_size() const {
  check_video_size(context_->width, context_->height);
  check_refused_size(check_video_size);
}

int Codec::send(AVPacket* packet) {
  if (packet != nullptr && is_picture_file(parameters_->codec_id)) {
    check_picture_kind(bytes_of(*packet));
    pass_on_orientation(*packet);
  }
  if (packet != nullptr && may_declare_depth(parameters_->codec_id)) {
    check(av_packet_make_writable(packet), "copy a picture");
    depth_ = DeclaredDepth({reinterpret_cast<char*>(packet->data), static_cast<std::size_t>(packet->size)});
  }
  const CpuGate::Turn turn(decoding_.gate, 1);
  const int status = avcodec_send_packet(context_.get(), packet);
  if (status < 0) check_size();
  if (hardware_.empty() || has_decoded_) return status;
  kept_.push_back(packet != nullptr ? own(av_packet_clone(packet)) : nullptr);
  if (status < 0 && status != AVERROR_INVALIDDATA) {
    fall_back(describe_status(status));
  } else if (kept_.size() > most_replayed_packets) {
    fall_back("it gives no pictures");
  }
  return hardware_.empty() ? 0 : status;
}

int Codec::receive_from_hardware(AVFrame& frame) {
  int status = avcodec_receive_frame(context_.get(), &frame);
  if (status >= 0 && context_->hw_device_ctx != nullptr && frame.hw_frames_ctx == nullptr) {
    // FFmpeg has fallen back by itself, as it does for a profile or size that the device lacks.
    fallback_ = std::exchange(hardware_, {}) + ": the device does not take this kind of video";
    has_decoded_ = false;
    kept_.clear();
    return status;
  }
  if (status >= 0) status = move_to_host(frame);
  if (status >= 0) kept_.clear();
  if (status >= 0 || status == AVERROR(EAGAIN) || has_decoded_) return status;
  fall_back(status == AVERROR_EOF ? "it gives no pictures" : describe_status(status));
  return receive_from_software(frame);
}

int Codec::receive_from_software(AVFrame& frame) {
  int status = 0;
  while ((status = avcodec_receive_frame(context_.get(), &frame)) == AVERROR(EAGAIN) && !kept_.empty()) {
    send(kept_.front().get());
    kept_.pop_front();
  }
  return status;
}

int Codec::receive(AVFrame& frame) {
  const int status = hardware_.empty() ? receive_from_software(frame) : receive_from_hardware(frame);
  if (status >= 0) depth_.apply(frame);
  if (status >= 0) check_video_size(frame.width, frame.height);
  if (status < 0 && status != AVERROR(EAGAIN)) check_size();
  if (status >= 0 && !std::exchange(has_decoded_, true) && decoding_.on_choice)
    decoding_.on_choice(hardware_.empty() ? "software" : hardware_, fallback_);
  return status;
}

}  // namespace inferry::media::ffmpeg
