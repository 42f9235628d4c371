#include "cuda/driver.h"

#include <dlfcn.h>

#include <array>
#include <map>
#include <mutex>
#include <stdexcept>

namespace inferry::cuda {
namespace {

std::string words_for(const Driver& calls, CUresult status) {
  const char* words = nullptr;
  calls.cuGetErrorString(status, &words);
  return words != nullptr ? words : "error " + std::to_string(status);
}

CUdevice device_at(int index) {
  CUdevice device = 0;
  check(driver().cuDeviceGet(&device, index), "choosing the GPU");
  return device;
}

int attribute_of(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, which, device), "asking the GPU's properties");
  return value;
}

CUcontext primary_context(int index) {
  // Retained once and for good, like the runtimes that work in them.
  static auto& contexts = *new std::map<int, CUcontext>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  CUcontext& context = contexts[index];
  if (context != nullptr) return context;
  const CUdevice device = device_at(index);
  // Threads then sleep while they wait, and FFmpeg shares the context only so. One that is in use stays as it
  // is.
  unsigned flags = 0;
  int is_active = 1;
  driver().cuDevicePrimaryCtxGetState(device, &flags, &is_active);
  if (is_active == 0) driver().cuDevicePrimaryCtxSetFlags(device, CU_CTX_SCHED_BLOCKING_SYNC);
  check(driver().cuDevicePrimaryCtxRetain(&context, device), "starting the GPU");
  return context;
}

}  // namespace

void* Driver::address_of(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw std::runtime_error(
        "there is no NVIDIA driver; install it, or give a container the GPU with --gpus all or --runtime "
        "nvidia");
  }
  void* address = dlsym(library, name);
  if (address == nullptr) throw std::runtime_error("the NVIDIA driver is older than CUDA 12; update it");
  return address;
}

const Driver& driver() {
  static const Driver calls;
  static const CUresult status = calls.cuInit(0);
  if (status != CUDA_SUCCESS) {
    throw std::runtime_error("CUDA finds no GPU (" + words_for(calls, status) +
                             "); check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  return calls;
}

void check(CUresult status, const char* doing) {
  if (status != CUDA_SUCCESS)
    throw std::runtime_error(std::string("CUDA failed while ") + doing + ": " + words_for(driver(), status));
}

int gpu_count() {
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "counting the GPUs");
  return count;
}

std::string describe_gpu(int index) {
  const CUdevice device = device_at(index);
  std::array<char, 256> name{};
  check(driver().cuDeviceGetName(name.data(), name.size() - 1, device), "asking the GPU's name");
  const auto number = [&](CUdevice_attribute which) { return std::to_string(attribute_of(device, which)); };
  std::size_t bytes = 0;
  check(driver().cuDeviceTotalMem(&bytes, device), "asking the GPU's memory");
  constexpr std::size_t gibibyte = std::size_t{1} << 30U;  // Drivers set a little more or less aside.
  return std::string(name.data()) + ", compute capability " +
         number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) + "." +
         number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) + ", " +
         number(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) + " multiprocessors, " +
         std::to_string((bytes + gibibyte - 1) / gibibyte) + " GiB";
}

bool is_integrated(int index) { return attribute_of(device_at(index), CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0; }

void select_gpu(int index) { check(driver().cuCtxSetCurrent(primary_context(index)), "choosing the GPU"); }

CUlibrary load_kernels(const void* image) {
  CUlibrary library = nullptr;
  check(driver().cuLibraryLoadData(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0),
        "loading inferry's kernels");
  return library;
}

}  // namespace inferry::cuda
