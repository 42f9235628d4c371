#pragma once

#include <mutex>

#include "inferry/frame.h"

namespace inferry::detail {

/// A picture in a device's memory. Whoever made it derives from this, and keeps the memory until the end.
class DevicePixels {
 public:
  struct Plane {
    std::uint64_t address = 0;  ///< A CUDA pointer, or an offset into the dma-buf.
    std::ptrdiff_t stride = 0;
  };

  virtual ~DevicePixels() = default;

  /// Any thread may ask.
  const Frame& on_host() const {
    const std::lock_guard lock(mutex_);
    if (downloaded_.empty()) downloaded_ = download();
    return downloaded_;
  }

  std::array<Plane, 3> planes{};
  int descriptor = -1;  ///< Of a dma-buf, like the next.
  std::size_t bytes = 0;
  int gpu = 0;  ///< The CUDA device in whose primary context it lies. Its pixels are complete.

 protected:
  /// Only its planes and their owner count. It has the format and size of the frame.
  virtual Frame download() const = 0;

 private:
  mutable std::mutex mutex_;
  mutable Frame downloaded_;
};

}  // namespace inferry::detail
