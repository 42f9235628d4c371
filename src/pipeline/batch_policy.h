#pragma once

#include "pipeline/item.h"

namespace inferry::pipeline {

struct BatchPolicy {
  std::size_t size = 1;
  Clock::duration wait{};

  /// When a worker should take the `waiting` items: at once if they fill a batch or no more can come, else
  /// when the oldest has waited long enough.
  Clock::time_point due(std::size_t waiting, Clock::time_point oldest, bool more_may_come) const {
    return waiting >= size || !more_may_come ? oldest : oldest + wait;
  }
};

}  // namespace inferry::pipeline
