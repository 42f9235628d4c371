#pragma once

#include "pipeline/stages/counts.h"
#include "sinks/mqtt/home_assistant.h"

namespace inferry::pipeline {

/// Keeps the retained topics of one source's lines and zones, and their sensors, up to date.
class CountTopics {
 public:
  void update(const Announced& source, const Counts& counts, Outbox& outbox);

 private:
  SourceStats posted_;
  std::set<std::string> topics_;
};

}  // namespace inferry::pipeline
