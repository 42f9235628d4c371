// The ways in which a model runs without an error, and still gives wrong answers.
#pragma once

#include "predict/plan/prober.h"

namespace inferry::predict {

/// After a probe's `failure`: throws if the size that was asked for is the cause.
void check_size_runs(Prober& prober, const families::ModelFacts& facts, std::string_view failure);

/// Refuses a size with as many cells as the exported one, in other rows and columns. Positions that the
/// exporter built into the graph would fit it, and be wrong.
void check_grid(const runtime::Artifact& artifact, const Plan& plan);

/// Warns where an 8-bit input cuts off the recipe's values, or has few steps for them. If the normalisation
/// was only assumed and the input is an integer, it gets plain pixels instead.
void fit_input_range(const PlanRequest& request, bool is_normalisation_known, Plan& plan);

/// An output with boxes in pixels has steps of a pixel or more, which leave nothing of a probability.
/// Returns that step, or 0.
float crushed_score_step(const families::ModelFacts& facts, const Plan& plan);
void warn_of_crushed_scores(const PlanRequest& request, const Plan& plan);

}  // namespace inferry::predict
