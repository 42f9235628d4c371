// The part of `inferry devices --test` that follows a picture from an encoder to a model's input.
#pragma once

#include "inferry/device_check.h"

namespace inferry {

/// The checks of how pictures reach the model's input on its device; none where the processor writes them
/// all.
std::vector<DeviceCheck> check_frame_paths(const std::string& name, const Model& model);

}  // namespace inferry
