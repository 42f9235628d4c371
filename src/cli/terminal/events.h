#pragma once

#include "inferry/pipeline.h"

namespace inferry::cli {

/// For people, with its line break.
std::string as_line(const Event& event);

/// What each line and zone has counted, one to a line and without line breaks.
std::vector<std::string> counts_summary(const Stats& stats);

}  // namespace inferry::cli
