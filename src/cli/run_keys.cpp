// The flags that concern a run and its sources, and not a model.
#include "keys.h"

namespace inferry::cli {

void KeyFlags::declare_for_workers(Command& command) {
  const auto add = [&](const char* names, const char* value, const char* help) {
    declare(command, "Scheduling", names, value, help);
  };
  add("--workers", "N", "Inputs to work on at once; default one a core");
  add("--batch", "N", "For a model with a dynamic batch; default 1");
  add("--batch-wait", "SECONDS", "How long an input may wait for its batch; default 10ms");
}

void KeyFlags::declare_for_run(Command& command) {
  declare_for_workers(command);
  const auto add = [&](const char* names, const char* value, const char* help) {
    declare(command, "Scheduling", names, value, help);
  };
  add("--live", "", "Keep only the newest picture; files play in real time");
  add("--max-age", "SECONDS", "Drop live inputs that have waited longer");
  add("--fps", "RATE", "Take only this many frames from each second");
  add("--max-frames", "N", "Stop after N results a source");
  add("--stats", "FILE.json", "Write the run's counters");
}

}  // namespace inferry::cli
