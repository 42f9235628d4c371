#pragma once

#include "inferry/export.h"
#include "inferry/result.h"

namespace inferry {

/// The result's picture as upright RGB in new memory, with the result drawn on it. A `map` takes the
/// picture's place, at its own size; that of a later model of a cascade, its crop's.
INFERRY_API Frame draw(const Result& result);

}  // namespace inferry
