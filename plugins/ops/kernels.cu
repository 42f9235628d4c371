#include <cuda_runtime.h>

#include "kernels.h"

namespace inferry::ops {
namespace {

constexpr unsigned block_size = 256;

unsigned blocks_for(std::size_t count) {
  return static_cast<unsigned>((count + block_size - 1) / block_size);
}

__device__ std::ptrdiff_t thread_index() {
  return static_cast<std::ptrdiff_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

const char* last_error() {
  const cudaError_t error = cudaGetLastError();
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

__global__ void activate_each(Activation kind, float alpha, const float* x, float* y, std::ptrdiff_t count) {
  const std::ptrdiff_t i = thread_index();
  if (i >= count) return;
  const float value = x[i];
  const float line = value / 6 + 0.5F;
  const float gate = line < 0 ? 0 : line > 1 ? 1 : line;
  y[i] = kind == Activation::leaky_relu   ? (value < 0 ? alpha * value : value)
         : kind == Activation::hard_swish ? value * gate
                                          : gate;
}

__global__ void gather_columns(DeformConv conv, float* columns) {
  const std::ptrdiff_t i = thread_index();
  const std::ptrdiff_t row = i / conv.pixels();
  const std::ptrdiff_t channel = row / conv.taps();
  if (channel >= conv.channels) return;
  const Sample sample(conv, static_cast<int>(channel / (conv.channels / conv.offset_groups)),
                      static_cast<int>(row % conv.taps()), static_cast<int>(i % conv.pixels()));
  columns[i] = sample.from(conv.x + channel * conv.height * conv.width);
}

__global__ void multiply_columns(DeformConv conv, const float* columns) {
  const std::ptrdiff_t i = thread_index();
  const std::ptrdiff_t filter = i / conv.pixels();
  if (filter >= conv.filters) return;
  const std::ptrdiff_t depth = conv.channels / conv.groups * conv.taps();
  const float* column =
      columns + filter / (conv.filters / conv.groups) * depth * conv.pixels() + i % conv.pixels();
  float sum = conv.bias != nullptr ? conv.bias[filter] : 0;
  for (std::ptrdiff_t k = 0; k < depth; ++k)
    sum += conv.weights[filter * depth + k] * column[k * conv.pixels()];
  conv.y[i] = sum;
}

}  // namespace

const char* activate_on_gpu(Activation kind, float alpha, const float* x, float* y, std::size_t count,
                            void* stream) {
  if (count == 0) return nullptr;
  activate_each<<<blocks_for(count), block_size, 0, static_cast<cudaStream_t>(stream)>>>(
      kind, alpha, x, y, static_cast<std::ptrdiff_t>(count));
  return last_error();
}

const char* deform_conv_on_gpu(const DeformConv& conv, float* columns, void* stream) {
  if (conv.pixels() == 0) return nullptr;
  const auto queue = static_cast<cudaStream_t>(stream);
  gather_columns<<<blocks_for(conv.pixels() * conv.channels * conv.taps()), block_size, 0, queue>>>(conv,
                                                                                                    columns);
  multiply_columns<<<blocks_for(conv.pixels() * conv.filters), block_size, 0, queue>>>(conv, columns);
  return last_error();
}

}  // namespace inferry::ops
