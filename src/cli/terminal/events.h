#pragma once

#include "inferry/pipeline.h"

namespace inferry::cli {

/// For people, with its line break.
std::string as_line(const Event& event);

}  // namespace inferry::cli
