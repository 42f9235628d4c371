// Only the GPU's code. launch.cpp calls it by name, and must state the same parameters.
#include <cuda_fp16.h>

#include "cuda/pixel.h"
#include "cuda/sieve.h"

namespace inferry::cuda {
namespace {

template <class Element>
__device__ void preprocess(const PictureJob& job, Element* tensor) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < job.width && y < job.height) write_pixel(job, x, y, tensor);
}

template <class From, class To>
__device__ void convert(const From* from, To* to, std::size_t count) {
  const std::size_t i = static_cast<std::size_t>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < count) to[i] = static_cast<To>(from[i]);
}

template <class Element>
__device__ void sift(const SieveJob& job, const Element* output, SieveTally* tally, float* rows) {
  const int candidate = blockIdx.x * blockDim.x + threadIdx.x;
  const Scores scores = candidate < job.count() ? judge_scores(job, candidate, output) : Scores::low;
  if (scores == Scores::negative) tally->has_negative = 1;
  if (scores != Scores::passing) return;
  const unsigned row = atomicAdd(&tally->passing, 1U);
  if (row < job.capacity) write_row(job, candidate, output, rows + row * job.row_size());
}

}  // namespace

extern "C" {

__global__ void preprocess_float32(PictureJob job, float* tensor) { preprocess(job, tensor); }
__global__ void preprocess_float16(PictureJob job, __half* tensor) { preprocess(job, tensor); }
__global__ void to_float16(const float* from, __half* to, std::size_t count) { convert(from, to, count); }
__global__ void to_float32(const __half* from, float* to, std::size_t count) { convert(from, to, count); }
__global__ void sift_float32(SieveJob job, const float* output, SieveTally* tally, float* rows) {
  sift(job, output, tally, rows);
}
__global__ void sift_float16(SieveJob job, const __half* output, SieveTally* tally, float* rows) {
  sift(job, output, tally, rows);
}
}

}  // namespace inferry::cuda
