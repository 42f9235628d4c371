#include "cli/terminal/running.h"

#include "cli/terminal/console.h"
#include "cli/terminal/events.h"
#include "cli/terminal/signals.h"
#include "inferry/error.h"

namespace inferry::cli {

int run_pipeline(Pipeline& pipeline, bool is_quiet) {
  const StopOnSignal stop_on_signal(pipeline);
  pipeline.start();
  int status = 0;
  try {
    status = pipeline.wait().ok() ? 0 : 1;
  } catch (const Error& error) {
    if (StopOnSignal::lost_reader())
      exit_now(StopOnSignal::status());  // As with `| head`, which is no fault.
    print_error(error.what());
    status = 1;
  }
  if (StopOnSignal::lost_reader()) exit_now(StopOnSignal::status());
  const Stats stats = pipeline.stats();
  if (!is_quiet) {
    for (const std::string& line : counts_summary(stats)) print_note(line);
  }
  if (StopOnSignal::status() != 0 && stats.cut_short) exit_now(StopOnSignal::status());
  if (StopOnSignal::status() != 0 || stats.abandoned_threads > 0) exit_now(status);
  return status;
}

}  // namespace inferry::cli
