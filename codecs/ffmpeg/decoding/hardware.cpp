#include "ffmpeg/decoding/hardware.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "core/error.h"
#include "io/file_identity.h"

namespace inferry::media::ffmpeg {
namespace {

/// FFmpeg has two ways: a device that helps its own decoder, or a decoder of another name.
struct Hardware {
  std::string_view name;
  const char* description;
  AVHWDeviceType device;
  const char* suffix;
  std::array<const char*, 2> nodes;  ///< One of these must exist, if there are any.
  const char* cure;
};

constexpr std::array<Hardware, 4> all_hardware{{
    {"rkmpp",
     "Rockchip's VPU",
     AV_HWDEVICE_TYPE_NONE,
     "_rkmpp",
     {"/dev/mpp_service", "/dev/vpu_service"},
     "it needs a Rockchip board, its vendor's kernel and an FFmpeg built with --enable-rkmpp"},
    {"nvdec",
     "NVIDIA's NVDEC",
     AV_HWDEVICE_TYPE_CUDA,
     nullptr,
     {},
     "it needs an NVIDIA GPU and a driver with libnvcuvid"},
    {"vaapi",
     "VA-API",
     AV_HWDEVICE_TYPE_VAAPI,
     nullptr,
     {"/dev/dri"},
     "it needs an Intel or AMD GPU, its VA driver and membership of the group render"},
    {"v4l2",
     "a V4L2 memory-to-memory device",
     AV_HWDEVICE_TYPE_NONE,
     "_v4l2m2m",
     {},
     "it needs a board with such a decoder, as a Raspberry Pi 4, and membership of the group video"},
}};

/// One for all decoders, since each would cost the GPU's memory. It lives as long as the process.
AVBufferRef* device_of(const Hardware& hardware) {
  static std::mutex mutex;
  static std::array<AVBufferRef*, all_hardware.size()> devices{};
  const std::lock_guard lock(mutex);
  AVBufferRef*& device = devices.at(&hardware - all_hardware.data());
  if (device == nullptr)
    check(av_hwdevice_ctx_create(&device, hardware.device, nullptr, nullptr, 0), "open the device");
  return device;
}

bool is_helped_by(const AVCodec& codec, AVHWDeviceType device) {
  for (int i = 0; const AVCodecHWConfig* config = avcodec_get_hw_config(&codec, i); ++i) {
    if (config->device_type == device && (config->methods & AV_CODEC_HW_CONFIG_METHOD_HW_DEVICE_CTX) != 0)
      return true;
  }
  return false;
}

Owned<AVCodecContext> context_for(const Hardware& hardware, AVCodecID id) {
  const std::string format = avcodec_get_name(id);
  const bool has_device = hardware.suffix == nullptr;
  const AVCodec* codec =
      avcodec_find_decoder_by_name((has_device ? format : format + hardware.suffix).c_str());
  if (codec == nullptr || (has_device && !is_helped_by(*codec, hardware.device)))
    fail("{} cannot decode {} with it{}", this_ffmpeg, format,
         is_bundled ? ", though the system's own may" : "");
  const auto exists = [](const char* node) { return node != nullptr && id_of(node); };
  if (hardware.nodes[0] != nullptr && std::ranges::none_of(hardware.nodes, exists))
    fail("there is no {}", hardware.nodes[0]);
  Owned<AVCodecContext> context = own(avcodec_alloc_context3(codec));
  if (has_device) context->hw_device_ctx = av_buffer_ref(device_of(hardware));
  return context;
}

DeviceStatus status_of(const Hardware& hardware) {
  DeviceStatus status{std::string(hardware.name),
                      fmt::format("{}, through FFmpeg {}", hardware.description, av_version_info())};
  take_logged_error();
  try {
    const Owned<AVCodecContext> context = context_for(hardware, AV_CODEC_ID_H264);
    context->width = context->coded_width = 1280;
    context->height = context->coded_height = 720;
    check(avcodec_open2(context.get(), context->codec, nullptr), "start it");
    status.usable = true;
  } catch (const Error& error) {
    status.problem = fmt::format("{}; {}", error.what(), hardware.cure);
  }
  return status;
}

}  // namespace

std::string_view detected_hardware() {
  static const auto* const found =
      std::ranges::find_if(all_hardware, [](const Hardware& hardware) { return status_of(hardware).usable; });
  return found == all_hardware.end() ? "" : found->name;
}

Owned<AVCodecContext> hardware_decoder(std::string_view name, AVCodecID id) {
  return context_for(
      all_hardware.at(std::ranges::find(all_hardware, name, &Hardware::name) - all_hardware.begin()), id);
}

std::vector<DeviceStatus> hardware_statuses() {
  std::vector<DeviceStatus> all(all_hardware.size());
  std::ranges::transform(all_hardware, all.begin(), status_of);
  return all;
}

}  // namespace inferry::media::ffmpeg
