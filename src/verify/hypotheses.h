// The faults that are known, each with the experiment that would show it.
#pragma once

#include "verify/reference.h"

namespace inferry::verification {

struct Hypothesis {
  Finding finding{};
  Trial trial{};
  bool is_subtle = false;  ///< The fault can leave the results within the tolerance.
};

/// Each trial undoes a fault in the target, on top of those that `so_far` undoes.
std::vector<Hypothesis> mends_for(const Runner& target, Reference& reference, const Trial& so_far);

/// A normalisation that is built into a model cannot be undone from outside. So each of these plays a fault
/// in the reference instead, which should then be wrong in the target's way.
struct Imitation {
  std::string name{};  ///< Saved references hold answers under it.
  std::string cause{};
  std::string explanation{};
  Trial trial{};
};

std::vector<Imitation> imitations_for(const Recipe& reference);

/// What to tell the converter so that the target normalises as the reference does.
std::string conversion_cure(const Runner& target, const Recipe& reference, const std::string& cause);

}  // namespace inferry::verification
