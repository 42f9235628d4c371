// A few bytes can claim any size, so decoders are told what they may allocate.
#pragma once

#include <cstdint>

#include "media/video_size.h"

namespace inferry::media::ffmpeg {

/// For a decoder's `max_pixels`, which it compares with a size that it has rounded up.
inline constexpr std::int64_t max_padded_video_pixels = max_video_pixels / 8 * 9;

void check_video_size(std::int64_t width, std::int64_t height);

/// If the error that FFmpeg has logged on this thread is that a picture is too large, throws with
/// `check_size`'s words.
void check_refused_size(void (*check_size)(std::int64_t width, std::int64_t height));

}  // namespace inferry::media::ffmpeg
