#pragma once

#include "cli/terminal/json.h"
#include "inferry/model.h"

namespace inferry::cli {

Json times_as_json(const std::vector<RuntimeTime>& times);

/// A heading and a line for each; empty if there are none.
std::string times_as_text(const std::vector<RuntimeTime>& times);

}  // namespace inferry::cli
