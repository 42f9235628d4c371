#pragma once

#include "inferry/pipeline.h"

namespace inferry::cli {

/// From now on, a closed pipe or a limit on file size fails the write, and does not kill the process.
void survive_failed_writes();

/// While it lives, SIGINT, SIGTERM, SIGQUIT, SIGHUP and a closed standard output stop the pipeline. A second
/// signal ends the process at once, and so does an alarm if stopping takes two seconds, as when a runtime is
/// compiling or a sink is blocked. The time that accepted requests take is added to that.
class StopOnSignal {
 public:
  explicit StopOnSignal(Pipeline& pipeline);
  StopOnSignal(const StopOnSignal&) = delete;
  StopOnSignal& operator=(const StopOnSignal&) = delete;
  ~StopOnSignal();

  /// The shell's status for the signal that came; 0 if none did.
  static int status();

  /// Whether that was SIGPIPE, which counts only if it was standard output's reader who left.
  static bool lost_reader();
};

/// Ends the process without running destructors, under which a stalled thread may still be at work.
[[noreturn]] void exit_now(int status);

}  // namespace inferry::cli
