#pragma once

#include <cstdint>

#include "inferry/frame.h"

namespace inferry::media {

/// Less than for a still picture, since decoders and queues hold dozens of frames.
inline constexpr std::int64_t max_video_pixels = std::int64_t{8192} * 8192;

/// The size of a video for such pictures: with even sides, and no larger than the encoder takes.
Size video_size_for(Size picture);

}  // namespace inferry::media
