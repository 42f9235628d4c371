// The H.264 encoders in hardware that FFmpeg drives.
#pragma once

#include "ffmpeg/ffmpeg.h"
#include "inferry/devices.h"
#include "inferry/frame.h"

namespace inferry::media::ffmpeg {

/// The first that opens for this size, and whose trial picture software decodes as it was. Else null.
Owned<AVCodecContext> open_hardware_encoder(Size size);

/// Of those that open.
std::vector<DeviceStatus> hardware_encoder_statuses();

}  // namespace inferry::media::ffmpeg
