#pragma once

#include "pipeline/scheduler.h"
#include "pipeline/setup/model_forms.h"

namespace inferry::pipeline {

/// With the defaults where a limit on requests is 0. Throws `UsageError` for one that is negative.
PipelineOptions with_request_limits(PipelineOptions options);

/// Copies the memory that has no owner.
void take_memory(Input& input);

/// Checks a request on its caller's thread, and hands it to the scheduler. Whatever is wrong goes to
/// `on_reply`.
std::weak_ptr<const OpenRequest> admit(Request request, OnReply on_reply, const PipelineOptions& options,
                                       const ModelForms& models, Scheduler& scheduler);

}  // namespace inferry::pipeline
