// Only the GPU's code. cuda_launch.cpp calls it by name, and must state the same parameters.
#include "kernels.h"

namespace inferry::ops {
namespace {

__device__ std::ptrdiff_t thread_index() {
  return static_cast<std::ptrdiff_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

}  // namespace

extern "C" __global__ void activate_each(Activation kind, float alpha, const float* x, float* y,
                                         std::ptrdiff_t count) {
  const std::ptrdiff_t i = thread_index();
  if (i >= count) return;
  const float value = x[i];
  const float line = value / 6 + 0.5F;
  const float gate = line < 0 ? 0 : line > 1 ? 1 : line;
  y[i] = kind == Activation::leaky_relu   ? (value < 0 ? alpha * value : value)
         : kind == Activation::hard_swish ? value * gate
                                          : gate;
}

extern "C" __global__ void gather_columns(DeformConv conv, float* columns) {
  const std::ptrdiff_t i = thread_index();
  const std::ptrdiff_t row = i / conv.pixels();
  const std::ptrdiff_t channel = row / conv.taps();
  if (channel >= conv.channels) return;
  const Sample sample(conv, static_cast<int>(channel / (conv.channels / conv.offset_groups)),
                      static_cast<int>(row % conv.taps()), static_cast<int>(i % conv.pixels()));
  columns[i] = sample.from(conv.x + channel * conv.height * conv.width);
}

extern "C" __global__ void multiply_columns(DeformConv conv, const float* columns) {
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

}  // namespace inferry::ops
