// Sets aside the detections that score too low for their class in this source.
#include <algorithm>
#include <utility>

#include "analytics/counting/class_choice.h"
#include "config/labels.h"
#include "core/error.h"
#include "pipeline/stages/analytic.h"

namespace inferry::pipeline {
namespace {

void check_thresholds(const SourceOptions& options, const std::vector<Detector>& detectors) {
  for (const auto& [name, threshold] : options.thresholds) {
    if (!(threshold >= 0 && threshold <= 1)) fail_usage("thresholds must be from 0 to 1");
    if (!name.empty()) check_class(name, detectors, "thresholds");
  }
}

class Thresholds : public Analytic {
 public:
  explicit Thresholds(const AnalyticContext& context) {
    for (const Detector& detector : context.detectors) {
      Levels& levels = levels_.emplace_back(Levels{detector.recipe->conf.value_or(0)});
      for (const auto& [name, threshold] : context.options.thresholds) {
        if (name.empty()) {
          levels.usual = threshold;
          continue;
        }
        for (const int number : classes_called(name, detector.recipe->labels, detector.recipe->labels.size()))
          levels.by_class[number] = threshold;
      }
    }
  }

  bool keeps(std::size_t detector, const Detection& found, Size /*picture*/) const override {
    const Levels& levels = levels_[detector];
    const auto own = levels.by_class.find(found.class_id);
    const float threshold = own != levels.by_class.end() ? own->second : levels.usual;
    return found.score > threshold || threshold == 0;
  }

  void apply(Observation& seen, Events& /*events*/) override {
    for (Detection& found : std::exchange(seen.result.detections, {}))
      (keeps(seen.detector, found, {}) ? seen.result.detections : seen.doubtful).push_back(std::move(found));
  }

 private:
  struct Levels {
    float usual = 0;
    std::map<int, float> by_class{};
  };

  std::vector<Levels> levels_;  // By detector.
};

AnalyticPtr open_thresholds(const AnalyticContext& context) {
  if (context.options.thresholds.empty() &&
      std::ranges::none_of(context.detectors, &Detector::reports_doubtful))
    return nullptr;
  if (!context.detectors.empty()) check_thresholds(context.options, context.detectors);
  return std::make_unique<Thresholds>(context);
}

float least_threshold(const SourceOptions& options) {
  float least = 1;
  for (const auto& [name, threshold] : options.thresholds) least = std::min(least, threshold);
  return least;
}

}  // namespace

AnalyticFactory thresholds_analytic() {
  return {AnalyticFactory::Phase::threshold, open_thresholds, least_threshold};
}

}  // namespace inferry::pipeline
