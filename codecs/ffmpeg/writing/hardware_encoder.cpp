#include "ffmpeg/writing/hardware_encoder.h"

#include <array>
#include <atomic>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "ffmpeg/decoding/codec.h"
#include "ffmpeg/decoding/comparison.h"
#include "ffmpeg/decoding/hardware.h"
#include "ffmpeg/writing/video_encoder.h"

namespace inferry::media::ffmpeg {
namespace {

struct HardwareEncoder {
  const char* name;
  const char* description;
  AVHWDeviceType device;
};

// V4L2's is not among them: it gives no parameter sets before the first picture, and a header needs those.
constexpr std::array<HardwareEncoder, 4> hardware_encoders{
    {{"h264_rkmpp", "Rockchip's VPU", AV_HWDEVICE_TYPE_NONE},
     {"h264_nvmpi", "a Jetson's encoder", AV_HWDEVICE_TYPE_NONE},
     {"h264_nvenc", "NVIDIA's NVENC", AV_HWDEVICE_TYPE_CUDA},
     {"h264_vaapi", "VA-API", AV_HWDEVICE_TYPE_VAAPI}}};

constexpr double most_encoding_error = 12;  // Levels. The trial picture is smooth, and so encodes well.

void set_up_vaapi(AVCodecContext& codec) {
  codec.pix_fmt = AV_PIX_FMT_VAAPI;
  codec.bit_rate = 0;  // Some drivers have only a constant quality.
  codec.global_quality = 23;
  codec.hw_frames_ctx = av_hwframe_ctx_alloc(codec.hw_device_ctx);
  if (codec.hw_frames_ctx == nullptr) throw std::bad_alloc();
  auto& pool = *reinterpret_cast<AVHWFramesContext*>(codec.hw_frames_ctx->data);
  pool.format = codec.pix_fmt;
  pool.sw_format = AV_PIX_FMT_NV12;
  pool.width = codec.width;
  pool.height = codec.height;
  check(av_hwframe_ctx_init(codec.hw_frames_ctx), "allocate its pictures");
}

/// Null where the device is absent, is busy, or does not take that size.
Owned<AVCodecContext> try_to_open(const HardwareEncoder& hardware, Size size) try {
  const AVCodec* encoder = avcodec_find_encoder_by_name(hardware.name);
  if (encoder == nullptr) return nullptr;
  Owned<AVCodecContext> codec = encoder_context(*encoder, size);
  codec->bit_rate = std::int64_t{4} * size.width * size.height;
  if (hardware.device != AV_HWDEVICE_TYPE_NONE) codec->hw_device_ctx = shared_device(hardware.device);
  if (hardware.device == AV_HWDEVICE_TYPE_VAAPI) set_up_vaapi(*codec);
  if (hardware.device == AV_HWDEVICE_TYPE_CUDA) {
    av_opt_set(codec->priv_data, "forced-idr", "1", 0);
    av_opt_set(codec->priv_data, "delay", "0", 0);
  }
  check(avcodec_open2(codec.get(), encoder, nullptr), "start it");
  return codec;
} catch (const Error& error) {
  log::debug("{} is passed over: {}", hardware.name, error.what());
  return nullptr;
}

/// Y, U and V each slope another way, so that any mix-up shows.
Owned<AVFrame> trial_picture(const AVCodecContext& codec) {
  Owned<AVFrame> picture = allocate_picture(host_format_of(codec), codec.width, codec.height);
  const AVPixFmtDescriptor* format = av_pix_fmt_desc_get(host_format_of(codec));
  for (int component = 0; component < 3; ++component) {
    const int width = component == 0 ? codec.width : codec.width / 2;
    const int height = component == 0 ? codec.height : codec.height / 2;
    const int step = format->comp[component].step;
    const int plane = format->comp[component].plane;
    for (std::ptrdiff_t y = 0; y < height; ++y) {
      std::uint8_t* row =
          picture->data[plane] + y * picture->linesize[plane] + format->comp[component].offset;
      for (std::ptrdiff_t x = 0; x < width; ++x) {
        const std::ptrdiff_t across = 160 * x / width;
        const std::ptrdiff_t down = 160 * y / height;
        row[x * step] = 48 + (component == 0 ? (across + down) / 2 : component == 1 ? across : 160 - down);
      }
    }
  }
  picture->pts = 0;
  return picture;
}

/// It uses the encoder up.
void put_on_trial(AVCodecContext& codec) {
  if (codec.extradata_size == 0) fail("it gives no parameter sets");
  const Owned<AVFrame> picture = trial_picture(codec);
  PacketQueue packets;
  const auto keep = [&](AVPacket& packet) { packets.push_back(own(av_packet_clone(&packet))); };
  encode_picture(codec, picture.get(), keep);
  encode_picture(codec, nullptr, keep);

  const AVCodec* software = software_decoder(AV_CODEC_ID_H264);
  if (software == nullptr) fail("{}", describe_lack("decoder to check it with"));
  const Owned<AVCodecContext> decoder = own(avcodec_alloc_context3(software));
  const Owned<AVCodecParameters> parameters = own(avcodec_parameters_alloc());
  check(avcodec_parameters_from_context(parameters.get(), &codec), "describe the video");
  parameters->format = AV_PIX_FMT_NONE;
  check(avcodec_parameters_to_context(decoder.get(), parameters.get()), "set up a decoder");
  check(avcodec_open2(decoder.get(), software, nullptr), "start a decoder");
  const Owned<AVFrame> decoded = first_picture(*decoder, packets);
  if (!decoded) fail("its first picture cannot be decoded");
  require_same_picture(*decoded, *picture, most_encoding_error);
}

/// Nothing if it does not open.
std::optional<DeviceStatus> status_for(const HardwareEncoder& hardware, Size size) {
  const Owned<AVCodecContext> codec = try_to_open(hardware, size);
  if (!codec) return std::nullopt;
  try {
    put_on_trial(*codec);
    return DeviceStatus{hardware.name, fmt::format("H.264 is encoded by {}", hardware.description), true};
  } catch (const Error& error) {
    return DeviceStatus{.name = hardware.name, .problem = error.what()};
  }
}

bool is_hardware_wanted() {
  const std::string wanted = environment("INFERRY_ENCODER").value_or("auto");
  if (wanted != "auto" && wanted != "software")
    fail_usage("INFERRY_ENCODER is {}; make it auto or software", quote(wanted));
  return wanted == "auto";
}

}  // namespace

Owned<AVCodecContext> open_hardware_encoder(Size size) {
  static std::array<std::atomic<bool>, hardware_encoders.size()> has_failed{};
  for (std::size_t i = 0; i < hardware_encoders.size() && is_hardware_wanted(); ++i) {
    const std::optional<DeviceStatus> status =
        has_failed[i] ? std::nullopt : status_for(hardware_encoders[i], size);
    if (!status) continue;
    if (!status->usable) {
      if (!has_failed[i].exchange(true))
        log::warning("video is not encoded by {}: {}; see `inferry devices`", status->name, status->problem);
    } else if (Owned<AVCodecContext> codec = try_to_open(hardware_encoders[i], size)) {
      log::debug("video is encoded by {}", status->name);
      return codec;
    }
  }
  return nullptr;
}

std::vector<DeviceStatus> hardware_encoder_statuses() {
  std::vector<DeviceStatus> all;
  for (const HardwareEncoder& hardware : hardware_encoders) {
    if (std::optional<DeviceStatus> status = status_for(hardware, {1280, 720})) all.push_back(*status);
  }
  return all;
}

}  // namespace inferry::media::ffmpeg
