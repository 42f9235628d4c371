// Runs a model over a dataset, and scores what it finds.
#pragma once

#include "cli/evaluation/dataset.h"
#include "cli/terminal/json.h"
#include "inferry/pipeline.h"

namespace inferry::cli {

struct Evaluation {
  Json figures;                        ///< As `--json` prints them.
  std::vector<std::string> remarks{};  ///< Sentences on what was not scored, or was assumed.

  std::string as_text() const;
};

Evaluation evaluate_classifier(const Dataset& dataset, const Model& model, const PipelineOptions& options);

/// Scores boxes, and the masks and keypoints that both the model and the dataset have. Without `sigmas`, the
/// keypoints' are the usual ones.
Evaluation evaluate_detector(const Dataset& dataset, const Model& model, const PipelineOptions& options,
                             std::vector<double> sigmas);

/// A figure that leaves out pictures would pass for the whole, so one that fails ends the evaluation.
void run_over(const Dataset& dataset, const Model& model, const PipelineOptions& options,
              const std::function<void(const Sample&, const Result&)>& score);

}  // namespace inferry::cli
