#include "ffmpeg/decoding/device_frames.h"

extern "C" {
#include <libavutil/hwcontext_drm.h>
}

#include "core/error.h"
#include "ffmpeg/decoding/cuda_context.h"

namespace inferry::media::ffmpeg {
namespace {

constexpr int most_dma_bufs = 24;
constexpr int most_dma_bufs_of_mainline = 6;  // Its rkmpp decoder has 16, which nothing enlarges.
#ifdef AV_HWACCEL_FLAG_UNSAFE_OUTPUT
constexpr int most_cuda_frames = 48;  // Since FFmpeg 6 they are copies, from a pool that grows.
constexpr int extra_cuda_surfaces = 0;
#else
constexpr int most_cuda_frames = 12;  // They are NVDEC's own surfaces, of which it has at most 32.
constexpr int extra_cuda_surfaces = most_cuda_frames;
#endif

char host_copy_mark;

const AVHWFramesContext& pool_of(const AVFrame& decoded) {
  return *reinterpret_cast<const AVHWFramesContext*>(decoded.hw_frames_ctx->data);
}

const AVDRMFrameDescriptor& dma_buf_of(const AVFrame& decoded) {
  return *reinterpret_cast<const AVDRMFrameDescriptor*>(decoded.data[0]);
}

std::size_t most_in_flight(const AVFrame& decoded) {
  if (decoded.format == AV_PIX_FMT_CUDA) return most_cuda_frames;
  return pool_of(decoded).device_ctx->type == AV_HWDEVICE_TYPE_DRM ? most_dma_bufs_of_mainline
                                                                   : most_dma_bufs;
}

class DecodedPixels final : public detail::DevicePixels {
 public:
  explicit DecodedPixels(const AVFrame& decoded) : decoded_(own(av_frame_clone(&decoded))) {
    if (decoded.format == AV_PIX_FMT_CUDA) {
      for (std::size_t i = 0; i < 2; ++i)
        planes[i] = {reinterpret_cast<std::uintptr_t>(decoded.data[i]), decoded.linesize[i]};
      return;
    }
    const AVDRMFrameDescriptor& buffer = dma_buf_of(decoded);
    descriptor = buffer.objects[0].fd;
    bytes = buffer.objects[0].size;
    for (std::size_t i = 0; i < 2; ++i) {
      const AVDRMPlaneDescriptor& plane = buffer.layers[0].planes[i];
      planes[i] = {static_cast<std::uint64_t>(plane.offset), plane.pitch};
    }
  }

 private:
  Frame download() const override {
    const std::shared_ptr<AVFrame> host = host_copy_of(*decoded_);
    if (host->format != AV_PIX_FMT_NV12) fail("the decoder's device gave a picture in another format");
    return {.format = PixelFormat::nv12,
            .size = {host->width, host->height},
            .planes = {{{host->data[0], host->linesize[0]}, {host->data[1], host->linesize[1]}}},
            .owner = host};
  }
  void release() override { decoded_.reset(); }

  Owned<AVFrame> decoded_;
};

}  // namespace

int extra_buffers_for(MemoryKind memory) {
  return memory == MemoryKind::cuda ? extra_cuda_surfaces : memory == MemoryKind::dma_buf ? most_dma_bufs : 0;
}

bool settle_in(MemoryKind memory, const AVFrame& decoded) {
  if (decoded.hw_frames_ctx == nullptr || pool_of(decoded).sw_format != AV_PIX_FMT_NV12 ||
      decoded.colorspace == AVCOL_SPC_FCC || decoded.colorspace == AVCOL_SPC_SMPTE240M)
    return false;
  if (memory == MemoryKind::cuda && decoded.format == AV_PIX_FMT_CUDA) {
    wait_for_cuda(*pool_of(decoded).device_ctx);
    return true;
  }
  if (memory != MemoryKind::dma_buf || decoded.format != AV_PIX_FMT_DRM_PRIME) return false;
  const AVDRMFrameDescriptor& buffer = dma_buf_of(decoded);
  return buffer.nb_objects == 1 && buffer.objects[0].format_modifier == 0 && buffer.nb_layers == 1 &&
         buffer.layers[0].nb_planes == 2;
}

Owned<AVFrame> host_copy_of(const AVFrame& decoded) {
  const bool is_mapped = decoded.hw_frames_ctx == nullptr;
  Owned<AVFrame> host =
      is_mapped ? allocate_picture(decoded.format, decoded.width, decoded.height) : own(av_frame_alloc());
  check(is_mapped ? av_frame_copy(host.get(), &decoded) : av_hwframe_transfer_data(host.get(), &decoded, 0),
        "fetch a picture from its decoder");
  check(av_frame_copy_props(host.get(), &decoded), "copy a picture");
  host->opaque = &host_copy_mark;
  return host;
}

bool is_host_copy(const AVFrame& decoded) { return decoded.opaque == &host_copy_mark; }

Frame DeviceFrames::attach(Frame frame, const AVFrame& decoded) {
  const auto pixels = std::make_shared<DecodedPixels>(decoded);
  frame.planes = {};
  frame.owner.reset();
  frame.memory = decoded.format == AV_PIX_FMT_CUDA ? MemoryKind::cuda : MemoryKind::dma_buf;
  frame.device = pixels;

  std::erase_if(in_flight_, [](const auto& each) { return each.expired(); });
  in_flight_.push_back(pixels);
  // Nobody has pinned the newest yet, so this ends there at the latest.
  for (auto oldest = in_flight_.begin(); in_flight_.size() > most_in_flight(decoded);) {
    const std::shared_ptr<detail::DevicePixels> kept = oldest->lock();
    oldest = !kept || kept->evict() ? in_flight_.erase(oldest) : std::next(oldest);
  }
  return frame;
}

}  // namespace inferry::media::ffmpeg
