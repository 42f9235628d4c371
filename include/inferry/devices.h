#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "inferry/export.h"

namespace inferry {

struct DeviceStatus {
  std::string name{};
  std::string description{};
  bool usable = false;
  std::string problem{};  ///< Why it is not usable, and how to mend that.
};

struct RuntimeStatus {
  std::string name{};
  std::string version{};
  bool usable = false;
  std::string problem{};
  std::vector<DeviceStatus> devices{};
};

/// Every runtime, in the order that "auto" tries them. This loads each one's libraries.
INFERRY_API std::vector<RuntimeStatus> runtimes();

/// The decoders of pictures and video.
INFERRY_API std::vector<DeviceStatus> decoders();

/// How many threads the process's affinity and cgroup quota allow.
INFERRY_API int available_threads();

/// inferry's own version, such as "0.1.0".
INFERRY_API std::string_view version();

}  // namespace inferry
