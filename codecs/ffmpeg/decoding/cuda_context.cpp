#include "ffmpeg/decoding/cuda_context.h"

#include <dlfcn.h>

#include "core/error.h"

namespace inferry::media::ffmpeg {
namespace {

/// How `AVCUDADeviceContext` begins. Its header would need CUDA's.
struct CudaHandles {
  void* context;
  void* stream;
};

template <class... Arguments>
void call_cuda(const char* name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (driver == nullptr) fail("there is no libcuda.so.1");
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  if (function == nullptr) fail("libcuda.so.1 lacks {}", name);
  if (const int status = function(arguments...); status != 0) fail("{} failed with error {}", name, status);
}

}  // namespace

// FFmpeg's own flag for the primary context fails once another user has started that with other flags.
AVBufferRef* open_cuda_device() {
  int gpu = 0;
  void* context = nullptr;
  call_cuda("cuInit", 0U);
  call_cuda("cuDeviceGet", &gpu, 0);
  call_cuda("cuDevicePrimaryCtxRetain", &context, gpu);
  AVBufferRef* device = av_hwdevice_ctx_alloc(AV_HWDEVICE_TYPE_CUDA);
  int status = AVERROR(ENOSYS);
  if (device != nullptr) {
    static_cast<CudaHandles*>(reinterpret_cast<AVHWDeviceContext*>(device->data)->hwctx)->context = context;
    status = av_hwdevice_ctx_init(device);
  }
  if (status < 0) {
    av_buffer_unref(&device);
    call_cuda("cuDevicePrimaryCtxRelease_v2", gpu);
  }
  check(status, "open the device");
  return device;
}

void wait_for_cuda(const AVHWDeviceContext& device) {
  CudaHandles handles = *static_cast<const CudaHandles*>(device.hwctx);
  call_cuda("cuCtxPushCurrent_v2", handles.context);
  const auto leave = [&] { call_cuda("cuCtxPopCurrent_v2", &handles.context); };
  try {
    call_cuda("cuStreamSynchronize", handles.stream);
  } catch (const Error&) {
    leave();
    throw;
  }
  leave();
}

}  // namespace inferry::media::ffmpeg
