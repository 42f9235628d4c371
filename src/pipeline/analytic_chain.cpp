#include "pipeline/analytic_chain.h"

#include <typeinfo>

#include "core/error.h"

namespace inferry::pipeline {

AnalyticChain::AnalyticChain(std::span<const AnalyticFactory> factories, const AnalyticContext& context)
    : detectors_(context.detectors) {
  for (const AnalyticFactory& factory : factories) {
    if (AnalyticPtr analytic = factory.open(context)) analytics_.push_back(std::move(analytic));
    std::ranges::move(factory.needed_classes(context.options), std::back_inserter(needed_classes_));
  }
  if (empty() || !detectors_.empty()) return;
  fail_usage(
      "track, events, lines, zones, blur, thresholds, roi and a source's own conf need a model that gives "
      "boxes; leave them out for this source");
}

void AnalyticChain::apply(std::span<Result> results, bool is_still, bool needs_snapshots, Events& events,
                          std::span<const Sight> sights) {
  std::vector<Observation> observations;
  for (Result& result : results) {
    const std::size_t detector = place_of(result.model);
    if (detector < detectors_.size())
      observations.push_back({result, detector, is_still, needs_snapshots, results});
  }
  for (const AnalyticPtr& analytic : analytics_) {
    for (Observation& seen : observations) analytic->apply(seen, events);
    analytic->apply_to_input(results, sights, is_still);
  }
}

bool AnalyticChain::keeps(const std::string& model, const Detection& found, Size picture) const {
  const std::size_t detector = place_of(model);
  const auto keeps_it = [&](const AnalyticPtr& analytic) {
    return analytic->keeps(detector, found, picture);
  };
  return detector == detectors_.size() || std::ranges::all_of(analytics_, keeps_it);
}

void AnalyticChain::lose_sight(double later, Events& events) {
  for (const AnalyticPtr& analytic : analytics_) analytic->lose_sight(later, events);
}

void AnalyticChain::take_over(AnalyticChain& earlier, Events& events) {
  for (const AnalyticPtr& each : earlier.analytics_) {
    Analytic& former = *each;
    const auto is_alike = [&](const AnalyticPtr& own) {
      const Analytic& candidate = *own;
      return typeid(candidate) == typeid(former);
    };
    const auto successor = std::ranges::find_if(analytics_, is_alike);
    successor != analytics_.end() ? (*successor)->take_over(former, events) : former.lose_sight(0, events);
  }
}

}  // namespace inferry::pipeline
