#pragma once

#include <vector>

#include "core/data/device_pixels.h"
#include "cuda/memory.h"

namespace inferry::tensorrt {

/// A picture that may still be on its way.
class UploadedPixels final : public detail::DevicePixels {
 public:
  struct Memory {
    cuda::PinnedBuffer staging;
    cuda::DeviceBuffer device;
    cuda::Event arrival;  // Last, so that the copy ends before its memory does.
  };

  std::shared_ptr<Memory> memory;
  Frame staged;

 private:
  Frame download() const override;
};

/// Sends pictures to the current GPU as they are stored. They go through pinned memory on a stream of their
/// own, so the host is free at once, and kernels run meanwhile.
class Uploader {
 public:
  explicit Uploader(int gpu) : gpu_(gpu) {}
  Uploader(const Uploader&) = delete;
  Uploader& operator=(const Uploader&) = delete;
  ~Uploader() { stream_.drain(); }

  /// Its memory is used again once no copy of the returned frame is left. Adds to `copied_bytes`.
  Frame upload(const Frame& picture, std::int64_t& copied_bytes);

 private:
  std::shared_ptr<UploadedPixels::Memory> idle_memory();

  int gpu_;
  cuda::Stream stream_;
  std::vector<std::shared_ptr<UploadedPixels::Memory>> pool_;
};

}  // namespace inferry::tensorrt
