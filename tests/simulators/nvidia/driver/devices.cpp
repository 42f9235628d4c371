#include <algorithm>
#include <array>
#include <cstdio>

#include "gpu.h"
#include "simulator.h"

struct CUctx_st {
  unsigned flags = 0;
  int retains = 0;
};

namespace inferry::simulator::gpu {
namespace {

bool is_initialised = false;
std::array<CUctx_st, 4> primary_contexts;

// Plain, since it is still used while the process ends.
thread_local std::array<CUcontext, 8> context_stack{};
thread_local std::size_t context_depth = 0;

CUcontext context_of(CUdevice device) {
  require(device >= 0 && device < hardware().count, "a device must come from cuDeviceGet");
  return &primary_contexts.at(device);
}

}  // namespace

std::recursive_mutex& mutex() {
  static auto& one = *new std::recursive_mutex;
  return one;
}

const Hardware& hardware() {
  static const Hardware stated = [] {
    const std::vector<std::string> parts = split(environment("SIMULATOR_GPU").value_or(""), ":");
    const auto part = [&](std::size_t i, int otherwise) {
      return i < parts.size() ? std::stoi(parts[i]) : otherwise;
    };
    return Hardware{part(0, 16), part(1, 64), part(2, 1)};
  }();
  return stated;
}

int current() {
  CUcontext context = context_stack.at(context_depth);
  return context == nullptr || context->retains == 0 ? -1
                                                     : static_cast<int>(context - primary_contexts.data());
}

CUresult start_call(const char* function, bool needs_context) {
  if (enter(function)) return CUDA_ERROR_UNKNOWN;
  if (!is_initialised) return CUDA_ERROR_NOT_INITIALIZED;
  return needs_context && current() < 0 ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

SIMULATED CUresult cuInit(unsigned flags) {
  const std::lock_guard lock(mutex());
  require(flags == 0, "cuInit takes no flags");
  if (enter(__func__)) return CUDA_ERROR_UNKNOWN;
  is_initialised = true;
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuGetErrorString(CUresult status, const char** words) {
  *words = status == CUDA_ERROR_UNKNOWN ? "simulated failure" : nullptr;
  return *words != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

SIMULATED CUresult cuDeviceGet(CUdevice* device, int index) {
  INFERRY_DRIVER_CALL(false);
  *device = index;
  return index >= 0 && index < hardware().count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

SIMULATED CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  INFERRY_DRIVER_CALL(false);
  context_of(device);
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = hardware().multiprocessors; break;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED: *value = 1; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = 8; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = 7; break;
  }
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuDeviceGetCount(int* count) {
  INFERRY_DRIVER_CALL(false);
  *count = hardware().count;
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  INFERRY_DRIVER_CALL(false);
  context_of(device);
  std::snprintf(name, size, "Simulated Orin");
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice device) {
  INFERRY_DRIVER_CALL(false);
  context_of(device);
  *bytes = (static_cast<std::size_t>(hardware().gibibytes) * 1024 - 300) << 20U;
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* is_active) {
  INFERRY_DRIVER_CALL(false);
  *flags = context_of(device)->flags;
  *is_active = context_of(device)->retains > 0 ? 1 : 0;
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
  INFERRY_DRIVER_CALL(false);
  context_of(device)->flags = flags;
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  INFERRY_DRIVER_CALL(false);
  *context = context_of(device);
  if ((*context)->retains++ == 0) note("context with flags " + std::to_string((*context)->flags));
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  INFERRY_DRIVER_CALL(false);
  require(context_of(device)->retains-- > 0, "a context is released only as often as it was retained");
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuCtxGetCurrent(CUcontext* context) {
  INFERRY_DRIVER_CALL(false);
  *context = context_stack.at(context_depth);
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuCtxSetCurrent(CUcontext context) {
  INFERRY_DRIVER_CALL(false);
  context_stack.at(context_depth) = context;
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuCtxPushCurrent(CUcontext context) {
  INFERRY_DRIVER_CALL(false);
  require(context_depth + 1 < context_stack.size(), "a pushed context must be popped");
  context_stack.at(++context_depth) = context;
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuCtxPopCurrent(CUcontext* context) {
  INFERRY_DRIVER_CALL(false);
  require(context_depth > 0, "only a pushed context is popped");
  if (context != nullptr) *context = context_stack.at(context_depth);
  --context_depth;
  return CUDA_SUCCESS;
}

}  // namespace inferry::simulator::gpu
