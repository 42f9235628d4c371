#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "inferry/export.h"
#include "inferry/model.h"

namespace inferry {

struct DeviceCheck {
  std::string what{};
  bool ran = false;
  bool passed = false;
  std::string problem{};  ///< Why it did not run, or failed.
};

/// Checks that a "runtime:device" computes what it should, with nothing left to the CPU. Small ONNX models
/// are built in. RKNN and SNPE read none, so they need one of `models`, in their own format.
INFERRY_API std::vector<DeviceCheck> check_device(const std::string& device,
                                                  const std::vector<std::filesystem::path>& models = {},
                                                  const ModelOptions& options = {});

/// Checks the video encoders and decoders in hardware against software. Those that are absent do not run.
INFERRY_API std::vector<DeviceCheck> check_codecs();

}  // namespace inferry
