// The decoders in hardware that FFmpeg drives.
#pragma once

#include "ffmpeg/ffmpeg.h"
#include "inferry/devices.h"

namespace inferry::media::ffmpeg {

/// The first that this machine has, or empty. It is looked for once.
std::string_view detected_hardware();

/// A context that is yet to be given its parameters and opened. Throws with the reason why there is none.
Owned<AVCodecContext> hardware_decoder(std::string_view name, AVCodecID id);

std::vector<DeviceStatus> hardware_statuses();

}  // namespace inferry::media::ffmpeg
