#pragma once

#include <algorithm>
#include <span>

#include "pipeline/stages/analytic.h"

namespace inferry::pipeline {

/// One source's analytics, in their order. They see only the results of its detectors.
class AnalyticChain {
 public:
  AnalyticChain() = default;

  /// Throws `UsageError` for options that are wrong, or do not fit the detectors.
  AnalyticChain(std::span<const AnalyticFactory> factories, const AnalyticContext& context);

  bool empty() const { return analytics_.empty(); }

  /// For each job's `also_report`.
  std::span<const std::string> needed_classes() const { return needed_classes_; }

  // As those of an `Analytic`.
  void apply(std::span<Result> results, bool is_still, bool needs_snapshots, Events& events,
             std::span<const Sight> sights = {});
  bool keeps(const std::string& model, const Detection& found, Size picture) const;
  void lose_sight(double later, Events& events);
  void take_over(AnalyticChain& earlier, Events& events);  ///< One that has no successor loses sight.

 private:
  std::size_t place_of(const std::string& model) const {
    return std::ranges::find(detectors_, model, &Detector::model) - detectors_.begin();
  }

  std::vector<Detector> detectors_;
  std::vector<AnalyticPtr> analytics_;
  std::vector<std::string> needed_classes_;
};

}  // namespace inferry::pipeline
