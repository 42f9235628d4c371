#pragma once

#include "inferry/pipeline.h"

namespace inferry::cli {

/// While it lives, SIGINT, SIGTERM, SIGQUIT, SIGHUP and SIGPIPE stop the pipeline. A second signal ends the
/// process at once, and so does an alarm if stopping takes two seconds, as when a runtime is compiling or a
/// sink is blocked.
class StopOnSignal {
 public:
  explicit StopOnSignal(Pipeline& pipeline);
  StopOnSignal(const StopOnSignal&) = delete;
  StopOnSignal& operator=(const StopOnSignal&) = delete;
  ~StopOnSignal();

  /// The shell's status for the signal that came; 0 if none did.
  static int status();

  /// Whether that signal was SIGPIPE.
  static bool lost_reader();
};

/// Ends the process without running destructors, under which a stalled thread may still be at work.
[[noreturn]] void exit_now(int status);

}  // namespace inferry::cli
