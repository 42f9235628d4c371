#include "ffmpeg/decoding/codec.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/error.h"
#include "core/threads/cpu_gate.h"
#include "ffmpeg/decoding/device_frames.h"
#include "ffmpeg/decoding/frame_converter.h"
#include "ffmpeg/decoding/hardware.h"
#include "ffmpeg/decoding/size_limits.h"
#include "media/pictures/picture_tags.h"

namespace inferry::media::ffmpeg {
namespace {

constexpr std::size_t most_packets_before_picture = 100;
constexpr int most_recordings_in_hardware = 4;
constexpr double most_decoding_error = 2;  // Levels. Old formats leave some rounding to the decoder.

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

/// Null if all are taken.
std::shared_ptr<void> take_seat() {
  static std::atomic<int> taken = 0;
  const bool is_free = ++taken <= most_recordings_in_hardware;
  const std::shared_ptr<void> seat(&taken, [](void* /*count*/) { --taken; });
  return is_free ? seat : nullptr;
}

void move_to_host(AVFrame& frame) {
  const Owned<AVFrame> host = host_copy_of(frame);
  av_frame_unref(&frame);
  av_frame_move_ref(&frame, host.get());
}

void copy_turn(const AVFrame& from, AVFrame& to) {
  const AVFrameSideData* turn = av_frame_get_side_data(&from, AV_FRAME_DATA_DISPLAYMATRIX);
  if (turn == nullptr || av_frame_get_side_data(&to, turn->type) != nullptr) return;
  const AVFrameSideData* copy = av_frame_new_side_data(&to, turn->type, turn->size);
  if (copy == nullptr) throw std::bad_alloc();
  std::copy_n(turn->data, turn->size, copy->data);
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

Codec::Codec(const AVStream& track, Decoding decoding, Use use)
    : decoding_(std::move(decoding)), time_base_(track.time_base) {
  check_video_size(track.codecpar->width, track.codecpar->height);
  check(avcodec_parameters_copy(parameters_.get(), track.codecpar), "set up its decoder");
  if (parameters_->codec_type != AVMEDIA_TYPE_VIDEO) {
    decoding_.on_choice = {};
  } else if (decoding_.decoder == "auto") {
    if (is_worth_hardware(parameters_->codec_id)) hardware_ = detected_hardware();
    if (use == Use::recording && !hardware_.empty()) seat_ = take_seat();
    if (use == Use::recording && !seat_) hardware_.clear();
  } else if (decoding_.decoder != "software") {
    hardware_ = decoding_.decoder;
  }
  if (hardware_.empty()) {
    open_software();
    return;
  }
  try {
    context_ = opened(hardware_decoder(hardware_, parameters_->codec_id, decoding_.memory));
  } catch (const Error& error) {
    fall_back(error.what());
  }
}

Owned<AVCodecContext> Codec::opened(Owned<AVCodecContext> context) const {
  check(avcodec_parameters_to_context(context.get(), parameters_.get()), "set up its decoder");
  context->pkt_timebase = time_base_;
  context->thread_count = decoding_.threads;
  context->max_pixels = max_padded_video_pixels;
  check(avcodec_open2(context.get(), context->codec, nullptr), "start its decoder");
  return context;
}

void Codec::open_software() {
  const AVCodecID id = parameters_->codec_id;
  const AVCodec* codec = software_decoder(id);
  if (codec == nullptr)
    fail("{}", describe_lack(fmt::format("decoder for {}", avcodec_get_name(id)), "encode it otherwise"));
  context_ = opened(own(avcodec_alloc_context3(codec)));
}

void Codec::leave_hardware(const std::string& reason) {
  fallback_ = fmt::format("{}: {}", std::exchange(hardware_, {}), reason);
  seat_.reset();
  has_decoded_ = false;
}

/// Gives an error if pictures are lost.
int Codec::fall_back(const std::string& reason) {
  leave_hardware(reason);
  open_software();
  return replay_.is_whole() ? 0 : AVERROR(EIO);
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
  if (hardware_.empty()) return status;
  replay_.keep(packet);
  if (status < 0 && status != AVERROR_INVALIDDATA) return fall_back(describe_status(status));
  if (!has_decoded_ && replay_.packets.size() > most_packets_before_picture)
    return fall_back("it gives no pictures");
  return status;
}

void Codec::check_first(AVFrame& frame) {
  const AVCodec* codec = software_decoder(parameters_->codec_id);
  if (codec == nullptr) return;  // Then the hardware is all there is.
  const Owned<AVFrame> wanted = first_picture(*opened(own(avcodec_alloc_context3(codec))), replay_.packets);
  if (!wanted) fail("it gives a picture where software finds none");
  const Owned<AVFrame> found = host_copy_of(frame);
  if (found->colorspace != wanted->colorspace || found->color_range != wanted->color_range ||
      av_q2d(found->sample_aspect_ratio) != av_q2d(wanted->sample_aspect_ratio))
    tags_ = Tags{wanted->colorspace, wanted->color_range, wanted->sample_aspect_ratio};
  found->colorspace = wanted->colorspace = AVCOL_SPC_UNSPECIFIED;  // The samples alone are compared.
  require_same_picture(*found, *wanted, most_decoding_error);
  copy_turn(*wanted, frame);
}

void Codec::accept_from_hardware(AVFrame& frame) {
  if (!has_decoded_) check_first(frame);
  if (tags_) {
    frame.colorspace = tags_->space;
    frame.color_range = tags_->range;
    frame.sample_aspect_ratio = tags_->aspect;
  }
  const bool is_on_device = frame.hw_frames_ctx != nullptr || maps_its_buffers(hardware_);
  if (is_on_device && !settle_in(decoding_.memory, frame)) move_to_host(frame);
  replay_.note_shown(frame);
}

int Codec::receive_from_hardware(AVFrame& frame) {
  const int status = avcodec_receive_frame(context_.get(), &frame);
  if (status >= 0 && context_->hw_device_ctx != nullptr && frame.hw_frames_ctx == nullptr) {
    // FFmpeg has fallen back by itself, as it does for a profile or size that the device lacks.
    leave_hardware("the device does not take this kind of video");
    replay_ = {};
    return status;
  }
  if (status == AVERROR(EAGAIN) || (has_decoded_ && (status == AVERROR_EOF || status == AVERROR_INVALIDDATA)))
    return status;
  try {
    if (status < 0) throw Error(status == AVERROR_EOF ? "it gives no pictures" : describe_status(status));
    accept_from_hardware(frame);
    return status;
  } catch (const Error& error) {
    av_frame_unref(&frame);
    if (const int loss = fall_back(error.what()); loss < 0) return loss;
  }
  return receive_from_software(frame);
}

int Codec::receive_from_software(AVFrame& frame) {
  while (true) {
    const int status = avcodec_receive_frame(context_.get(), &frame);
    if (status >= 0 && replay_.repeats(frame)) continue;
    // Where FFmpeg has left a device by itself, it may go back to it.
    if (status >= 0 && frame.hw_frames_ctx != nullptr) move_to_host(frame);
    if (status != AVERROR(EAGAIN) || replay_.packets.empty()) return status;
    send(replay_.packets.front().get());
    replay_.packets.pop_front();
  }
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
