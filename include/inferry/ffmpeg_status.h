#pragma once

#include <string>
#include <vector>

#include "inferry/devices.h"

namespace inferry {

/// The FFmpeg that reads and writes all media but JPEG files.
struct FfmpegStatus {
  bool usable = false;
  std::string problem{};  ///< Why there is none, and how to mend that.
  std::string origin{};   ///< "system" or "bundled".
  std::string version{};
  std::string folder{};                    ///< Of its libraries.
  std::vector<std::string> passed_over{};  ///< Why another that the system has is not used.
  std::vector<DeviceStatus> features{};    ///< What it can do and what it lacks, besides the `decoders`.
};

/// This loads its libraries.
INFERRY_API FfmpegStatus ffmpeg_status();

}  // namespace inferry
