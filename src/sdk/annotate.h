#pragma once

#include "inferry/result.h"

namespace inferry {

/// The result's picture as upright RGB of `size`, with the result drawn on it.
Frame annotated(const Result& result, Size size);

}  // namespace inferry
