#pragma once

#include "pipeline/stages/model_slot.h"
#include "predict/loaded_model.h"

namespace inferry::pipeline {

/// How a run spends its threads.
struct Budget {
  int cores = 1;
  runtime::Concurrency concurrency{};
  bool needs_gate = false;            ///< The system alone would let the run use more than `cores`.
  bool widens_lone_requests = false;  ///< A request that finds no other gets all `cores`.
};

/// A worker for each core where there is work for them all, since that gives the most results a second.
/// Where there is not, the spare cores go to each execution.
Budget plan_budget(const PipelineOptions& options, const Models& models, const Streams& streams);

}  // namespace inferry::pipeline
