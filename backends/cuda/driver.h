// NVIDIA's driver, loaded at run time. CUDA's runtime library comes in one build for JetPack 6 and another
// for other systems, and each needs a driver of its own major version or later. The driver's interface is the
// same on all.
#pragma once

#include <cuda.h>

#include <string>

// Through a second macro, since cuda.h gives many a function a suffix for its version.
#define INFERRY_CUDA_QUOTE(name) #name
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define INFERRY_CUDA_FUNCTION(name) decltype(&::name) name = find<decltype(name)>(INFERRY_CUDA_QUOTE(name))

namespace inferry::cuda {

struct Driver {
  static void* address_of(const char* name);

  template <class Function>
  static Function find(const char* name) {
    return reinterpret_cast<Function>(address_of(name));
  }

  INFERRY_CUDA_FUNCTION(cuCtxGetCurrent);
  INFERRY_CUDA_FUNCTION(cuCtxSetCurrent);
  INFERRY_CUDA_FUNCTION(cuDeviceGet);
  INFERRY_CUDA_FUNCTION(cuDeviceGetAttribute);
  INFERRY_CUDA_FUNCTION(cuDeviceGetCount);
  INFERRY_CUDA_FUNCTION(cuDeviceGetName);
  INFERRY_CUDA_FUNCTION(cuDevicePrimaryCtxGetState);
  INFERRY_CUDA_FUNCTION(cuDevicePrimaryCtxRetain);
  INFERRY_CUDA_FUNCTION(cuDevicePrimaryCtxSetFlags);
  INFERRY_CUDA_FUNCTION(cuDeviceTotalMem);
  INFERRY_CUDA_FUNCTION(cuEventCreate);
  INFERRY_CUDA_FUNCTION(cuEventDestroy);
  INFERRY_CUDA_FUNCTION(cuEventRecord);
  INFERRY_CUDA_FUNCTION(cuEventSynchronize);
  INFERRY_CUDA_FUNCTION(cuGetErrorString);
  INFERRY_CUDA_FUNCTION(cuGraphDestroy);
  INFERRY_CUDA_FUNCTION(cuGraphExecDestroy);
  INFERRY_CUDA_FUNCTION(cuGraphInstantiateWithFlags);
  INFERRY_CUDA_FUNCTION(cuGraphLaunch);
  INFERRY_CUDA_FUNCTION(cuInit);
  INFERRY_CUDA_FUNCTION(cuLaunchKernel);
  INFERRY_CUDA_FUNCTION(cuLibraryGetKernel);
  INFERRY_CUDA_FUNCTION(cuLibraryLoadData);
  INFERRY_CUDA_FUNCTION(cuMemAlloc);
  INFERRY_CUDA_FUNCTION(cuMemAllocHost);
  INFERRY_CUDA_FUNCTION(cuMemFree);
  INFERRY_CUDA_FUNCTION(cuMemFreeHost);
  INFERRY_CUDA_FUNCTION(cuMemcpyAsync);
  INFERRY_CUDA_FUNCTION(cuMemsetD8Async);
  INFERRY_CUDA_FUNCTION(cuStreamBeginCapture);
  INFERRY_CUDA_FUNCTION(cuStreamCreate);
  INFERRY_CUDA_FUNCTION(cuStreamDestroy);
  INFERRY_CUDA_FUNCTION(cuStreamEndCapture);
  INFERRY_CUDA_FUNCTION(cuStreamSynchronize);
  INFERRY_CUDA_FUNCTION(cuStreamWaitEvent);
};

/// Throws, with the cure, where there is no driver or no GPU.
const Driver& driver();

/// Throws, with CUDA's words, unless `status` is success.
void check(CUresult status, const char* doing);

int gpu_count();

/// All that tells its model from others: every Orin has the same name and compute capability.
std::string describe_gpu(int index);

/// Whether it shares the host's memory, as a Jetson's does.
bool is_integrated(int index);

/// Makes the GPU's primary context this thread's, as `cudaSetDevice` does. TensorRT then works in it too.
void select_gpu(int index);

/// The context that something was made in. It may be released on a thread that has another, or none.
class Owner {
 public:
  /// The thread's current one.
  Owner() { check(calls_->cuCtxGetCurrent(&context_), "finding the GPU"); }

  /// Runs `body` with the driver, in that context.
  template <class Body>
  void run(const Body& body) const {
    CUcontext before = nullptr;
    calls_->cuCtxGetCurrent(&before);
    calls_->cuCtxSetCurrent(context_);
    body(*calls_);
    calls_->cuCtxSetCurrent(before);
  }

 private:
  const Driver* calls_ = &driver();
  CUcontext context_ = nullptr;
};

/// The kernels of one .cu file, as `inferry_add_kernels` embeds them. They serve every GPU, and stay for
/// good.
CUlibrary load_kernels(const void* image);

struct Extent {
  unsigned x = 1;
  unsigned y = 1;
};

/// A kernel that is declared `extern "C"` with parameters of those types.
template <class... Parameters>
class Kernel {
 public:
  Kernel(CUlibrary library, const char* name) : name_(name) {
    check(driver().cuLibraryGetKernel(&kernel_, library, name), "finding a kernel");
  }

  void launch(Extent grid, Extent block, CUstream stream, Parameters... arguments) const {
    void* addresses[] = {&arguments...};
    const CUresult status = driver().cuLaunchKernel(reinterpret_cast<CUfunction>(kernel_), grid.x, grid.y, 1,
                                                    block.x, block.y, 1, 0, stream, addresses, nullptr);
    if (status != CUDA_SUCCESS) check(status, (std::string("launching ") + name_).c_str());
  }

 private:
  const char* name_;
  CUkernel kernel_ = nullptr;
};

}  // namespace inferry::cuda
