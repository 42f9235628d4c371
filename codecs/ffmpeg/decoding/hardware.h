// The decoders in hardware that FFmpeg drives.
#pragma once

#include "ffmpeg/ffmpeg.h"
#include "inferry/devices.h"
#include "inferry/frame.h"

namespace inferry::media::ffmpeg {

/// The first that this machine has, or empty. It is looked for once.
std::string_view detected_hardware();

/// A context that is yet to be given its parameters and opened, with room for frames that stay in `memory`.
/// Throws with the reason why there is none.
Owned<AVCodecContext> hardware_decoder(std::string_view name, AVCodecID id, MemoryKind memory);

/// Whether its frames look like the host's, but are the device's own few buffers.
bool maps_its_buffers(std::string_view name);

/// A new reference to the CUDA or VA-API device, which all decoders and encoders share. Throws if it is
/// absent.
AVBufferRef* shared_device(AVHWDeviceType type);

std::vector<DeviceStatus> hardware_statuses();

}  // namespace inferry::media::ffmpeg
