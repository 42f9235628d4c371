// Lets each job have its own conf, classes and the like. Only the decoder is made anew, and nothing compiled.
#pragma once

#include "predict/runner.h"

namespace inferry::predict {

/// Throws `UsageError` for a key that a request cannot set, and for a value that is out of range.
void check_asked(const Recipe& asked);

/// Changes a detector's recipe so that it leaves out nothing that might be an object.
Recipe unselective(Recipe recipe);

/// Below this, not even a doubtful detection is believed.
inline constexpr float least_believed_score = 0.1F;

/// One thread's runners and plans for one model on one runtime.
class Runners {
 public:
  Runners(RunnerContext& context, const runtime::Target& target, const Plan& own);

  /// For the jobs that ask nothing. Its plan reaches down to the context's `least_conf`.
  Runner& usual() { return *usual_; }

  /// The job, with its runner and the plans that read its outputs. Throws for what it cannot ask.
  Item item_for(Job& job);

 private:
  Runner& raw();
  std::shared_ptr<const Plan> plan_for(const Recipe& asked);

  RunnerContext& context_;
  const Plan& own_;
  std::optional<Plan> reaching_;
  std::optional<Plan> unselective_;
  std::optional<Plan> raw_plan_;
  std::shared_ptr<const Plan> last_asked_;  // Callers seldom change what they ask.
  std::unique_ptr<Runner> usual_;
  std::unique_ptr<Runner> raw_;
};

}  // namespace inferry::predict
