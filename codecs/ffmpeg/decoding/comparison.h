// What hardware decodes or encodes is checked against software.
#pragma once

#include <deque>

#include "ffmpeg/ffmpeg.h"

namespace inferry::media::ffmpeg {

using PacketQueue = std::deque<Owned<AVPacket>>;  ///< Null stands for the end.

/// The first that a new decoder makes of the packets; null if they hold none.
Owned<AVFrame> first_picture(AVCodecContext& decoder, const PacketQueue& packets);

/// Throws if the pictures, both in the host's memory, differ in size, or along some row by more `levels`.
void require_same_picture(const AVFrame& found, const AVFrame& wanted, double levels);

}  // namespace inferry::media::ffmpeg
