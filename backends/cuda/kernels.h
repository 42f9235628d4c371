// These only launch, on the given stream. All memory is the device's. Failures throw.
#pragma once

#include <cuda_runtime_api.h>

#include "cuda/pixel.h"

namespace inferry::cuda {

void launch_preprocess(const PictureJob& job, void* tensor, bool is_half, cudaStream_t stream);

/// From float32 to float16, or the other way.
void launch_convert(const void* from, void* to, std::size_t count, bool to_half, cudaStream_t stream);

/// Throws, with CUDA's words, unless `status` is success.
void check(cudaError_t status, const char* doing);

}  // namespace inferry::cuda
