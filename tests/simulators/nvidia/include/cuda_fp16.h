// As much of CUDA's dialect as lets the host's compiler take inferry's .cu files.
#pragma once

#include "inferry/tensor.h"

#define __global__
#define __device__

struct __half {
  explicit __half(float value) : stored(inferry::Float16::from(value)) {}
  explicit operator float() const { return stored.to_float(); }

  inferry::Float16 stored;
};

struct ThreadPlace {
  unsigned x, y;
};

// The stand-in runs one thread at a time.
inline ThreadPlace blockIdx, blockDim, threadIdx;

inline unsigned atomicAdd(unsigned* sum, unsigned more) { return (*sum += more) - more; }
