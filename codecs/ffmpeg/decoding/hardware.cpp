#include "ffmpeg/decoding/hardware.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "core/error.h"
#include "core/text.h"
#include "ffmpeg/decoding/cuda_context.h"
#include "ffmpeg/decoding/device_frames.h"
#include "io/file_identity.h"

namespace inferry::media::ffmpeg {
namespace {

/// FFmpeg has two ways: a device that helps its own decoder, or a decoder of another name.
struct Hardware {
  std::string_view name;
  const char* description;
  AVHWDeviceType device;
  std::array<const char*, 2> suffixes;
  std::array<const char*, 2> nodes;  ///< One of these must exist, if there are any.
  const char* cure;
  MemoryKind memory = MemoryKind::host;  ///< Where it can leave its frames.
};

// A Jetson has CUDA too, but not the library through which FFmpeg drives NVDEC.
constexpr std::array<Hardware, 5> all_hardware{{
    {"rkmpp",
     "Rockchip's VPU",
     AV_HWDEVICE_TYPE_NONE,
     {"_rkmpp"},
     {"/dev/mpp_service", "/dev/vpu_service"},
     "it needs a Rockchip board, its vendor's kernel and an FFmpeg built with --enable-rkmpp",
     MemoryKind::dma_buf},
    {"jetson",
     "a Jetson's decoder",
     AV_HWDEVICE_TYPE_NONE,
     {"_nvv4l2dec", "_nvmpi"},
     {"/dev/nvhost-nvdec", "/dev/v4l2-nvdec"},
     "it needs a Jetson, with NVIDIA's build of FFmpeg or one with nvmpi"},
    {"nvdec",
     "NVIDIA's NVDEC",
     AV_HWDEVICE_TYPE_CUDA,
     {},
     {},
     "it needs an NVIDIA GPU and a driver with libnvcuvid",
     MemoryKind::cuda},
    {"vaapi",
     "VA-API",
     AV_HWDEVICE_TYPE_VAAPI,
     {},
     {},
     "it needs an Intel or AMD GPU, its VA driver and membership of the group render"},
    {"v4l2",
     "a V4L2 memory-to-memory device",
     AV_HWDEVICE_TYPE_NONE,
     {"_v4l2m2m"},
     {},
     "it needs a board with such a decoder, as a Raspberry Pi 4, and membership of the group video"},
}};

/// FFmpeg would try only the first render node, which may be an NPU's or a GPU's without a VA driver.
AVBufferRef* open_vaapi_device() {
  const std::optional<std::string> named = environment("INFERRY_VAAPI_DEVICE");
  std::vector<std::string> failures;
  for (int number = 128; number < (named ? 129 : 192); ++number) {
    const std::string node = named.value_or(fmt::format("/dev/dri/renderD{}", number));
    if (!id_of(node)) continue;
    AVBufferRef* device = nullptr;
    const int status = av_hwdevice_ctx_create(&device, AV_HWDEVICE_TYPE_VAAPI, node.c_str(), nullptr, 0);
    if (status >= 0) return device;
    failures.push_back(fmt::format("cannot open {}: {}", node, describe_status(status)));
  }
  if (!failures.empty()) throw Error(join(failures, "; "));
  fail("there is no {}", named ? *named + ", which INFERRY_VAAPI_DEVICE names" : "render node in /dev/dri");
}

/// By default the decoder would copy each picture out of its dma-buf, whether that is wanted or not.
AVPixelFormat prefer_dma_buf(AVCodecContext* context, const AVPixelFormat* formats) {
  for (const AVPixelFormat* format = formats; *format != AV_PIX_FMT_NONE; ++format) {
    if (*format == AV_PIX_FMT_DRM_PRIME) return *format;
  }
  return avcodec_default_get_format(context, formats);
}

bool is_helped_by(const AVCodec& codec, AVHWDeviceType device) {
  for (int i = 0; const AVCodecHWConfig* config = avcodec_get_hw_config(&codec, i); ++i) {
    if (config->device_type == device && (config->methods & AV_CODEC_HW_CONFIG_METHOD_HW_DEVICE_CTX) != 0)
      return true;
  }
  return false;
}

const AVCodec* decoder_of(const Hardware& hardware, const std::string& format) {
  if (hardware.device != AV_HWDEVICE_TYPE_NONE) {
    const AVCodec* codec = avcodec_find_decoder_by_name(format.c_str());
    return codec != nullptr && is_helped_by(*codec, hardware.device) ? codec : nullptr;
  }
  for (const char* suffix : hardware.suffixes) {
    if (suffix == nullptr) continue;
    if (const AVCodec* codec = avcodec_find_decoder_by_name((format + suffix).c_str())) return codec;
  }
  return nullptr;
}

Owned<AVCodecContext> context_for(const Hardware& hardware, AVCodecID id, MemoryKind memory) {
  const AVCodec* codec = decoder_of(hardware, avcodec_get_name(id));
  if (codec == nullptr)
    fail("{} cannot decode {} with it{}", this_ffmpeg, avcodec_get_name(id),
         is_bundled ? ", though the system's own may" : "");
  const auto exists = [](const char* node) { return node != nullptr && id_of(node); };
  if (hardware.nodes[0] != nullptr && std::ranges::none_of(hardware.nodes, exists))
    fail("there is no {}", hardware.nodes[0]);
  // Containers often have CUDA without it, which FFmpeg would notice only at each video's first picture.
  if (hardware.device == AV_HWDEVICE_TYPE_CUDA &&
      dlopen("libnvcuvid.so.1", RTLD_LAZY | RTLD_LOCAL) == nullptr)
    fail("there is no libnvcuvid.so.1");
  Owned<AVCodecContext> context = own(avcodec_alloc_context3(codec));
  if (hardware.device != AV_HWDEVICE_TYPE_NONE) context->hw_device_ctx = shared_device(hardware.device);
  if (hardware.memory == memory) context->extra_hw_frames = extra_buffers_for(memory);
  if (hardware.memory == MemoryKind::dma_buf) {
    context->get_format = prefer_dma_buf;
    av_opt_set(context.get(), "deint", "0", AV_OPT_SEARCH_CHILDREN);  // It would make two frames of one.
  }
  return context;
}

DeviceStatus status_of(const Hardware& hardware) {
  DeviceStatus status{std::string(hardware.name),
                      fmt::format("{}, through FFmpeg {}", hardware.description, av_version_info())};
  take_logged_error();
  try {
    const Owned<AVCodecContext> context = context_for(hardware, AV_CODEC_ID_H264, MemoryKind::host);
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

Owned<AVCodecContext> hardware_decoder(std::string_view name, AVCodecID id, MemoryKind memory) {
  return context_for(
      all_hardware.at(std::ranges::find(all_hardware, name, &Hardware::name) - all_hardware.begin()), id,
      memory);
}

bool maps_its_buffers(std::string_view name) { return name == "v4l2"; }

// Each would cost the GPU's memory. They live as long as the process.
AVBufferRef* shared_device(AVHWDeviceType type) {
  static std::mutex mutex;
  static std::array<AVBufferRef*, 2> devices{};
  const std::lock_guard lock(mutex);
  const bool is_cuda = type == AV_HWDEVICE_TYPE_CUDA;
  AVBufferRef*& device = devices[is_cuda ? 0 : 1];
  if (device == nullptr) device = is_cuda ? open_cuda_device() : open_vaapi_device();
  return av_buffer_ref(device);
}

std::vector<DeviceStatus> hardware_statuses() {
  std::vector<DeviceStatus> all(all_hardware.size());
  std::ranges::transform(all_hardware, all.begin(), status_of);
  return all;
}

}  // namespace inferry::media::ffmpeg
