#include <algorithm>

#include "cli/evaluation/evaluation.h"

namespace inferry::cli {

Evaluation evaluate_classifier(const Dataset& dataset, const Model& model, const PipelineOptions& options) {
  struct Counts {
    double pictures = 0, top1 = 0, top5 = 0;
  };
  std::map<int, Counts> by_class;
  Counts all;
  run_over(dataset, model.with_recipe({.top_k = 5}), options,
           [&](const Sample& sample, const Result& result) {
             const int number = sample.truths.begin()->first;
             const auto found = std::ranges::find(result.classes, number, &Classification::class_id);
             const auto rank = found == result.classes.end() ? 5 : found - result.classes.begin();
             for (Counts* counts : {&by_class[number], &all})
               *counts = {counts->pictures + 1, counts->top1 + (rank < 1 ? 1 : 0),
                          counts->top5 + (rank < 5 ? 1 : 0)};
           });
  Json classes = Json::array();
  for (const auto& [number, counts] : by_class) {
    classes.push_back({{"label", dataset.names.at(number)},
                       {"class", number},
                       {"instances", static_cast<int>(counts.pictures)},
                       {"top1", counts.top1 / counts.pictures},
                       {"top5", counts.top5 / counts.pictures}});
  }
  return {Json{{"images", dataset.samples.size()},
               {"images_left_out", dataset.left_out},
               {"top1", all.top1 / all.pictures},
               {"top5", all.top5 / all.pictures},
               {"classes", classes}}};
}

}  // namespace inferry::cli
