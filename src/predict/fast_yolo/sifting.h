#pragma once

#include "predict/plan/plan.h"

namespace inferry::predict {

/// Gives a YOLO that runs as exported a runner under which the device sends back only passing candidates.
void sift_on_device(Plan& plan);

}  // namespace inferry::predict
