#pragma once

#include <mutex>

#include "inferry/frame.h"

namespace inferry {

/// The frame as a device may be given it: its `owner` keeps the pixels there. If they have left, the host's.
Frame pinned(const Frame& frame);

/// Notes that the host has copied these pixels since they were decoded.
Frame counted_as_copy(Frame frame);

/// The bytes of that copy, or of a download; but only for the first who asks.
std::int64_t take_copied_bytes(const Frame& frame);

}  // namespace inferry

namespace inferry::detail {

/// A picture in a device's memory. Whoever made it derives from this, and keeps the memory until `release` or
/// the end. Any thread may call it.
class DevicePixels {
 public:
  struct Plane {
    std::uint64_t address = 0;  ///< A CUDA pointer, or an offset into the dma-buf.
    std::ptrdiff_t stride = 0;
  };

  virtual ~DevicePixels() = default;

  const Frame& on_host() const {
    const std::lock_guard lock(mutex_);
    return downloaded();
  }

  /// An empty frame unless somebody has asked for `on_host`.
  Frame if_on_host() const {
    const std::lock_guard lock(mutex_);
    return downloaded_;
  }

  /// The pixels stay on the device while the result lives. Null if they have left it.
  std::shared_ptr<const void> pin() const {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const void> pin = pin_.lock();
    if (!pin && !is_evicted_) pin_ = pin = std::make_shared<char>();
    return pin;
  }

  /// Moves the pixels to the host and frees the device's memory, unless they are pinned.
  bool evict() {
    const std::lock_guard lock(mutex_);
    if (!pin_.expired()) return false;
    downloaded();
    release();
    return is_evicted_ = true;
  }

  std::array<Plane, 3> planes{};
  int descriptor = -1;  ///< Of a dma-buf, like the next.
  std::size_t bytes = 0;
  int gpu = 0;  ///< The CUDA device in whose primary context it lies. Its pixels are complete.

 protected:
  /// It has the format and size of the frame, and owns its planes.
  virtual Frame download() const = 0;
  virtual void release() {}

 private:
  const Frame& downloaded() const {
    if (downloaded_.empty()) downloaded_ = counted_as_copy(download());
    return downloaded_;
  }

  mutable std::mutex mutex_;
  mutable Frame downloaded_;
  mutable std::weak_ptr<const void> pin_;
  bool is_evicted_ = false;
};

}  // namespace inferry::detail
