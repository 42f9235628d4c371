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
  add("--then", "MODEL", "Run this model on the crop of each object; repeatable");
  add("--live", "", "Keep only the newest picture; files play in real time");
  add("--max-age", "SECONDS", "Drop live inputs that have waited longer");
  add("--fps", "RATE", "Take only this many frames from each second");
  add("--max-frames", "N", "Stop after N results a source");
  add("--stats", "FILE.json", "Write the run's counters");
  declare_for_cameras(command);
}

void KeyFlags::declare_for_cameras(Command& command) {
  const char* group = nullptr;
  const auto add = [&](const char* names, const char* value, const char* help) {
    declare(command, group, names, value, help);
  };
  group = "Cameras";
  add("--decoder", "NAME", "auto (default), software, rkmpp, nvdec, vaapi or v4l2");
  add("--timeout", "SECONDS", "Call a silent camera again; default 10");
  add("--max-backoff", "SECONDS", "The longest pause between attempts; default 10");
  add("--serve", "[ADDRESS:]PORT", "A live view, /metrics and /healthz; on loopback by default");
  add("--token", "SECRET", "What its visitors must show; default $INFERRY_TOKEN");

  group = "Tracking and events";
  add("--thresholds", "CLASS=SCORE,...", "The least score to report, for these classes");
  add("--roi", "X,Y,X,Y,...", "Report only this rectangle or polygon, in fractions");
  add("--track", "", "Give each object an id");
  add("--events", "", "Report objects as they appear and go, not each frame");
  add("--appear-after", "SECONDS", "How long an object must be seen; default 0.5");
  add("--gone-after", "SECONDS", "How long it may be missed; default 3");
}

}  // namespace inferry::cli
