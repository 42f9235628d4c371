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

/// A point in a stream's work.
class Event {
 public:
  Event() {
    check(driver().cuEventCreate(&event_, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING),
          "creating an event");
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() {
    owner_.run([&](const Driver& calls) {
      calls.cuEventSynchronize(event_);
      calls.cuEventDestroy(event_);
    });
  }

  void record(CUstream stream) const { check(driver().cuEventRecord(event_, stream), "recording an event"); }
  void wait() const { check(driver().cuEventSynchronize(event_), "waiting for an event"); }

  /// What is queued there from now on waits for it. The host does not.
  void precede(CUstream stream) const {
    check(driver().cuStreamWaitEvent(stream, event_, 0), "ordering streams");
  }

 private:
  Owner owner_;
  CUevent event_ = nullptr;
};

/// Queues a copy in whichever direction the addresses tell.
inline void copy(void* to, const void* from, std::size_t size, CUstream stream) {
  if (size > 0) check(driver().cuMemcpyAsync(address_of(to), address_of(from), size, stream), "copying");
}

/// Queues the filling of the device's memory with one byte.
inline void set_bytes(void* to, unsigned char value, std::size_t size, CUstream stream) {
  if (size > 0) check(driver().cuMemsetD8Async(address_of(to), value, size, stream), "clearing memory");
}

inline void wait_for(CUstream stream) { check(driver().cuStreamSynchronize(stream), "executing"); }

}  // namespace inferry::cuda
