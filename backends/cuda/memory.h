#pragma once

#include <functional>
#include <memory>

#include "cuda/kernels.h"

namespace inferry::cuda {

inline CUdeviceptr address_of(const void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

/// Memory that only grows, and loses its contents when it does. It is aligned to at least 256 bytes.
template <bool IsPinned>
class Buffer {
 public:
  std::byte* reserve(std::size_t size) {
    if (!memory_ || size > capacity_) {
      memory_.reset();
      const auto release = [owner = Owner()](void* memory) {
        owner.run([&](const Driver& calls) {
          return IsPinned ? calls.cuMemFreeHost(memory) : calls.cuMemFree(address_of(memory));
        });
      };
      // An empty tensor needs an address too.
      memory_ = Memory(allocate(size > 0 ? size : 1), release);
      capacity_ = size;
    }
    return data();
  }

  std::byte* data() const { return static_cast<std::byte*>(memory_.get()); }

 private:
  using Memory = std::unique_ptr<void, std::function<void(void*)>>;

  static void* allocate(std::size_t size) {
    void* pinned = nullptr;
    CUdeviceptr on_device = 0;
    check(IsPinned ? driver().cuMemAllocHost(&pinned, size) : driver().cuMemAlloc(&on_device, size),
          "allocating memory");
    return IsPinned ? pinned : reinterpret_cast<void*>(on_device);
  }

  Memory memory_;
  std::size_t capacity_ = 0;
};

using DeviceBuffer = Buffer<false>;
using PinnedBuffer = Buffer<true>;

/// A queue of work that never waits for another's.
class Stream {
 public:
  Stream() { check(driver().cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "creating a stream"); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() {
    owner_.run([&](const Driver& calls) { calls.cuStreamDestroy(stream_); });
  }

  CUstream get() const { return stream_; }

  /// Waits for its work, on any thread, and ignores how that ended.
  void drain() const {
    owner_.run([&](const Driver& calls) { calls.cuStreamSynchronize(stream_); });
  }

 private:
  Owner owner_;
  CUstream stream_ = nullptr;
};

/// Queues a copy in whichever direction the addresses tell.
inline void copy(void* to, const void* from, std::size_t size, CUstream stream) {
  if (size > 0) check(driver().cuMemcpyAsync(address_of(to), address_of(from), size, stream), "copying");
}

/// Queues a copy of `count` rows of the host's, which lie `stride` apart, to dense ones on the device.
inline void upload_rows(void* to, const void* from, std::size_t stride, std::size_t row_size,
                        std::size_t count, CUstream stream) {
  CUDA_MEMCPY2D rows{};
  rows.srcMemoryType = CU_MEMORYTYPE_HOST;
  rows.srcHost = from;
  rows.srcPitch = stride;
  rows.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  rows.dstDevice = address_of(to);
  rows.dstPitch = row_size;
  rows.WidthInBytes = row_size;
  rows.Height = count;
  check(driver().cuMemcpy2DAsync(&rows, stream), "copying a picture");
}

inline void wait_for(CUstream stream) { check(driver().cuStreamSynchronize(stream), "executing"); }

}  // namespace inferry::cuda
