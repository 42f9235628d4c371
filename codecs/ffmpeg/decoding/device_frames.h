// Decoded pictures that lie in a device's memory.
#pragma once

#include <deque>

#include "core/data/device_pixels.h"
#include "ffmpeg/ffmpeg.h"

namespace inferry::media::ffmpeg {

/// The buffers that a decoder needs beyond its own, if its frames are to stay in that memory.
int extra_buffers_for(MemoryKind memory);

/// Whether a `Frame` can describe the picture where it lies, in that memory. If so, it is then complete.
bool settle_in(MemoryKind memory, const AVFrame& decoded);

/// With its properties, and marked for `is_host_copy`.
Owned<AVFrame> host_copy_of(const AVFrame& decoded);
bool is_host_copy(const AVFrame& decoded);

/// One decoder's frames that are still on its device. It has few buffers, and would stall while queues and
/// sinks hold them all. So the oldest that is still in use moves to the host when there are too many.
class DeviceFrames {
 public:
  /// `frame` describes `decoded`, which has passed `settle_in`, and gets its pixels.
  Frame attach(Frame frame, const AVFrame& decoded);

 private:
  std::deque<std::weak_ptr<detail::DevicePixels>> in_flight_;  // The oldest first.
};

}  // namespace inferry::media::ffmpeg
