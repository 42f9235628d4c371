// inferry's own .cu files, compiled for the host, and launched one thread after another.
#include "../../../../backends/cuda/kernels.cu"

#include <cuda_fp16.h>
#include <fmt/format.h>

#include <tuple>

#include "../../../../plugins/ops/kernels.cu"
#include "gpu.h"
#include "simulator.h"

struct CUkern_st {
  const char* name;

  /// Copies the arguments, and gives the work of one thread.
  std::function<inferry::simulator::gpu::Work(void** arguments)> bind;
};

namespace inferry::simulator::gpu {
namespace {

void require_on_gpu(const void* memory, std::size_t size = 0) {
  require(place_of(memory, size) == Place::device, "a kernel works in the GPU's memory");
}

template <class Argument>
void check_argument(const Argument& argument) {
  if constexpr (std::is_pointer_v<Argument>) {
    require_on_gpu(argument);
  } else if constexpr (std::is_same_v<Argument, cuda::PictureJob>) {
    for (const cuda::StoredPlane& plane : argument.planes) {
      const std::ptrdiff_t row = std::ptrdiff_t{plane.across.length} * plane.channels;
      if (row > 0) require_on_gpu(plane.data, (plane.down.length - 1) * plane.stride + row);
    }
  } else if constexpr (std::is_same_v<Argument, ops::DeformConv>) {
    for (const float* tensor : {argument.x, argument.offsets, argument.mask, argument.weights})
      require_on_gpu(tensor);
    require_on_gpu(argument.y);
  }
}

template <class... Parameters>
CUkern_st kernel_of(const char* name, void (*function)(Parameters...)) {
  return {name, [function](void** arguments) -> Work {
            std::tuple<Parameters...> values;
            std::apply(
                [&](Parameters&... value) { ((value = *static_cast<Parameters*>(*arguments++)), ...); },
                values);
            std::apply([](const auto&... value) { (check_argument(value), ...); }, values);
            return [function, values] { std::apply(function, values); };
          }};
}

std::vector<CUkern_st>& known_kernels() {
  static auto& all = *new std::vector{kernel_of("preprocess_float32", cuda::preprocess_float32),
                                      kernel_of("preprocess_float16", cuda::preprocess_float16),
                                      kernel_of("to_float16", cuda::to_float16),
                                      kernel_of("to_float32", cuda::to_float32),
                                      kernel_of("sift_float32", cuda::sift_float32),
                                      kernel_of("sift_float16", cuda::sift_float16),
                                      kernel_of("activate_each", ops::activate_each),
                                      kernel_of("gather_columns", ops::gather_columns),
                                      kernel_of("multiply_columns", ops::multiply_columns)};
  return all;
}

/// Backwards, since a GPU promises no order.
void run_grid(ThreadPlace grid, ThreadPlace block, const Work& thread) {
  blockDim = block;
  for (unsigned outer = grid.x * grid.y; outer-- > 0;) {
    blockIdx = {outer % grid.x, outer / grid.x};
    for (unsigned inner = block.x * block.y; inner-- > 0;) {
      threadIdx = {inner % block.x, inner / block.x};
      thread();
    }
  }
}

}  // namespace

/// Every image holds all kernels.
SIMULATED CUresult cuLibraryLoadData(CUlibrary* library, const void* image, void* /*compiler_keys*/,
                                     void** /*compiler_values*/, unsigned /*compiler_count*/, void* /*keys*/,
                                     void** /*values*/, unsigned /*count*/) {
  INFERRY_DRIVER_CALL(false);
  *library = static_cast<CUlibrary>(const_cast<void*>(image));
  return image != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

SIMULATED CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  INFERRY_DRIVER_CALL(false);
  *kernel = library != nullptr ? find_named(known_kernels(), name) : nullptr;
  return *kernel != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

SIMULATED CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                  unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                  CUstream stream, void** arguments, void** extra) {
  INFERRY_DRIVER_CALL(true);
  require(grid_z == 1 && block_z == 1 && shared_bytes == 0 && extra == nullptr,
          "the stand-in runs flat grids");
  if (grid_x == 0 || grid_y == 0 || grid_y > 65535 || block_x * block_y == 0 || block_x * block_y > 1024)
    return CUDA_ERROR_INVALID_VALUE;
  const CUkern_st& known = *reinterpret_cast<CUkernel>(kernel);
  if (const std::optional<int> status = enter(known.name))
    return *status < 0 ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
  note(fmt::format("launch {} on stream {}", known.name, number_of(stream)));
  enqueue(stream, [=, thread = known.bind(arguments)] {
    run_grid({grid_x, grid_y}, {block_x, block_y}, thread);
  });
  return CUDA_SUCCESS;
}

}  // namespace inferry::simulator::gpu
