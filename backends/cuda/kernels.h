// These only launch, on the given stream. All memory is the device's. Failures throw.
#pragma once

#include "cuda/driver.h"
#include "cuda/pixel.h"

namespace inferry::cuda {

void launch_preprocess(const PictureJob& job, void* tensor, bool is_half, CUstream stream);

/// From float32 to float16, or the other way.
void launch_convert(const void* from, void* to, std::size_t count, bool to_half, CUstream stream);

}  // namespace inferry::cuda
