// Threads that are left inside a runtime. They crash if `exit` destroys its static objects under them.
#pragma once

#include <chrono>
#include <future>

namespace inferry {

/// Makes `exit` wait that long for `ended`. If it does not come, the process ends with its status and its
/// standard streams flushed, but without the destructors and exit handlers that were set up before this call.
void await_at_exit(std::future<void> ended, std::chrono::milliseconds patience);

}  // namespace inferry
