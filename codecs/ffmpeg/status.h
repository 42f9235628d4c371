// What this FFmpeg has and lacks, for `inferry devices`.
#pragma once

#include "inferry/ffmpeg_status.h"

namespace inferry::media::ffmpeg {

FfmpegStatus own_status();
std::vector<DeviceStatus> decoder_statuses();

}  // namespace inferry::media::ffmpeg
