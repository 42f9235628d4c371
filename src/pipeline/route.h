#pragma once

#include "pipeline/lanes.h"
#include "pipeline/link.h"
#include "pipeline/scheduler.h"
#include "pipeline/watch/watch.h"
#include "tasks/predictor.h"

namespace inferry::pipeline {

/// A lane while it runs. Each group of members belongs to one thread at a time.
struct Route {
  Route(LanePlan lane_plan, const std::vector<Stage>& stages, Scheduler& owner);

  /// Samples, and hands the item to the scheduler. Returns whether the lane takes more.
  bool offer(ItemPtr item, std::size_t tally = 0);

  /// Reads the source to its end, on the calling thread.
  void read(const SourceContext& context, const std::vector<ModelView>& views);

  /// Sets up `watch` and `labels`, from each stage's own recipe.
  void prepare_watch(const std::vector<Stage>& stages, const std::vector<const Recipe*>& recipes);

  const std::string& name() const { return plan.tallies[0]; }
  bool is_feed() const { return plan.stills.empty() && !plan.open; }

  const LanePlan plan;
  Scheduler& scheduler;
  Lane& lane;
  std::vector<SourceStats*> tallies;
  std::vector<std::string> labels;  ///< Those that its detectors may report, where they are known.
  Link link;
  Pulse pulse;

  std::atomic<std::int64_t> expected = 0;
  std::atomic<bool> reached_end = false;
  std::atomic<bool> done = false;  ///< Its source is closed, and all its items are settled.

  // The reader's.
  std::optional<double> last_sample;
  std::int64_t offered = 0;
  bool skipped = false;

  // The worker's who has its item, where it is serial.
  std::vector<tasks::State> states;
  const SourceStats* state_owner = nullptr;

  // The conductor's.
  std::string last_error;
  bool has_reset = false;
  std::optional<Watch> watch;
  Clock::time_point last_watched{};  ///< When the last input that `watch` got had arrived.
};

}  // namespace inferry::pipeline
