#pragma once

#include "tasks/plan.h"

namespace inferry::tasks {

/// Which rewrites are safe for the model that `plan` reads as exported: from its engine file, from the cache,
/// or by trying each against the original.
Verdict verdict_on(const PlanRequest& request, const Plan& plan, const Evidence& evidence);

}  // namespace inferry::tasks
