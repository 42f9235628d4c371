#pragma once

#include "predict/plan/plan.h"

namespace inferry::predict {

/// An engine file's recipe passes for the user's word, also where the first release made it by misreading the
/// model. Throws if the graph in the file shows that, unless the options, `given`, name the head or task.
void check_stored_reading(const PlanRequest& request, const Recipe& given);

}  // namespace inferry::predict
