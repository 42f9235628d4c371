#pragma once

#include "ffmpeg/cameras/camera_input.h"

namespace inferry::media::ffmpeg {

/// A thread of its own takes the packets as they come, since only their arrival shows that the decoder is
/// behind.
std::unique_ptr<CameraReader> open_live(std::unique_ptr<CameraInput> input, const Decoding& decoding,
                                        std::function<void()> on_arrival);

}  // namespace inferry::media::ffmpeg
