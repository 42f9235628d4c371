#pragma once

#include "predict/plan/plan.h"

namespace inferry::predict {

/// An engine file's recipe passes for the user's word, but the first release misread some models.
bool may_be_misread(const runtime::Artifact& artifact);

/// What to state for such an engine: the request's recipe, or where its graph shows a misreading, only what
/// does not follow from that. `given` is what the user states now; a head or task in it stands.
Recipe corrected_reading(const PlanRequest& request, const Recipe& given);

}  // namespace inferry::predict
