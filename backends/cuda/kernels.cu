#include <cuda_fp16.h>

#include <stdexcept>
#include <string>

#include "cuda/kernels.h"

namespace inferry::cuda {
namespace {

template <class Element>
__global__ void preprocess(PictureJob job, Element* tensor) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < job.width && y < job.height) write_pixel(job, x, y, tensor);
}

template <class From, class To>
__global__ void convert(const From* from, To* to, std::size_t count) {
  const std::size_t i = static_cast<std::size_t>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < count) to[i] = static_cast<To>(from[i]);
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Else the next launch would be blamed for it.
  throw std::runtime_error(std::string("CUDA failed while ") + doing + ": " + cudaGetErrorString(status));
}

void launch_preprocess(const PictureJob& job, void* tensor, bool is_half, cudaStream_t stream) {
  const dim3 block(32, 8);
  const dim3 grid((job.width + block.x - 1) / block.x, (job.height + block.y - 1) / block.y);
  if (is_half) {
    preprocess<<<grid, block, 0, stream>>>(job, static_cast<__half*>(tensor));
  } else {
    preprocess<<<grid, block, 0, stream>>>(job, static_cast<float*>(tensor));
  }
  check(cudaGetLastError(), "preparing a picture");
}

void launch_convert(const void* from, void* to, std::size_t count, bool to_half, cudaStream_t stream) {
  constexpr unsigned block = 256;
  if (count == 0) return;
  const auto grid = static_cast<unsigned>((count + block - 1) / block);
  if (to_half) {
    convert<<<grid, block, 0, stream>>>(static_cast<const float*>(from), static_cast<__half*>(to), count);
  } else {
    convert<<<grid, block, 0, stream>>>(static_cast<const __half*>(from), static_cast<float*>(to), count);
  }
  check(cudaGetLastError(), "converting a tensor");
}

}  // namespace inferry::cuda
