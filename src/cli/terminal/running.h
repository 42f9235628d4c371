#pragma once

#include "inferry/pipeline.h"

namespace inferry::cli {

/// Runs it until it ends or a signal stops it, and returns the exit status. Where a thread may still be at
/// work, it ends the process itself.
int run_pipeline(Pipeline& pipeline, bool is_quiet = false);

}  // namespace inferry::cli
