// These only launch, on the given stream. All memory is the device's. Failures throw.
#pragma once

#include "cuda/driver.h"
#include "cuda/pixel.h"
#include "cuda/sieve.h"

namespace inferry::cuda {

void launch_preprocess(const PictureJob& job, void* tensor, bool is_half, CUstream stream);

/// From float32 to float16, or the other way.
void launch_convert(const void* from, void* to, std::size_t count, bool to_half, CUstream stream);

/// The tally must be zero before. `rows` has room for the job's capacity.
void launch_sift(const SieveJob& job, const void* output, bool is_half, SieveTally* tally, float* rows,
                 CUstream stream);

}  // namespace inferry::cuda
