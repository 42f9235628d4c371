#pragma once

#include <memory>

#include "cuda/kernels.h"

namespace inferry::cuda {

/// Memory that only grows, and loses its contents when it does. It is aligned to at least 256 bytes.
template <cudaError_t (*Allocate)(void**, std::size_t), cudaError_t (*Free)(void*)>
class Buffer {
 public:
  std::byte* reserve(std::size_t size) {
    if (!memory_ || size > capacity_) {
      memory_.reset();
      void* memory = nullptr;
      check(Allocate(&memory, size > 0 ? size : 1),
            "allocating memory");  // An empty tensor needs an address too.
      memory_.reset(memory);
      capacity_ = size;
    }
    return data();
  }

  std::byte* data() const { return static_cast<std::byte*>(memory_.get()); }

 private:
  struct Release {
    void operator()(void* memory) const { Free(memory); }
  };
  std::unique_ptr<void, Release> memory_;
  std::size_t capacity_ = 0;
};

using DeviceBuffer = Buffer<cudaMalloc, cudaFree>;
using PinnedBuffer = Buffer<cudaMallocHost, cudaFreeHost>;

/// A queue of work that never waits for another's.
class Stream {
 public:
  Stream() { check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream"); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { cudaStreamDestroy(stream_); }

  cudaStream_t get() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

/// Queues a copy in whichever direction the addresses tell.
inline void copy(void* to, const void* from, std::size_t size, cudaStream_t stream) {
  if (size > 0) check(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream), "copying");
}

inline void wait_for(cudaStream_t stream) { check(cudaStreamSynchronize(stream), "executing"); }

}  // namespace inferry::cuda
