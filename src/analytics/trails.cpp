// Gives each tracked object the way that it has come, to be drawn behind it.
// Trails travel with the result, as lines and zones do, so every sink draws them without knowing of
// analytics.
#include <deque>
#include <set>

#include "analytics/geometry/anchor.h"
#include "core/data/overlay.h"
#include "pipeline/stages/analytic.h"
#include "pipeline/stages/needs_tracks.h"

namespace inferry::pipeline {
namespace {

class Trails : public Analytic {
 public:
  explicit Trails(const SourceOptions& options) : part_(options.count_by) {}

  void apply(Observation& seen, Events& /*events*/) override {
    Result& result = seen.result;
    for (auto entry = ways_.begin(); entry != ways_.end();) {
      std::deque<Step>& way = entry->second;
      while (!way.empty() && std::abs(result.time - way.front().time) > seconds_shown) way.pop_front();
      entry = way.empty() ? ways_.erase(entry) : std::next(entry);
    }
    std::vector<detail::Overlay::Trail> trails;
    std::set<std::int64_t> drawn;
    for (const Detection& found : result.detections) {
      const Position at = anchor_of(found.box, part_, result.size);
      if (!found.track || !std::isfinite(std::norm(at)) || !drawn.insert(*found.track).second) continue;
      std::deque<Step>& way = ways_[*found.track];
      // What stands still leaves no scribble.
      const Position moved = way.empty() ? Position() : at - way.back().place;
      if (way.empty() || (result.time - way.back().time >= seconds_between &&
                          std::abs(moved) > jitter_of(found.box, moved, result.size) / 2))
        way.push_back({at, result.time});
      if (way.size() < 2) continue;
      trails.push_back({found.class_id});
      for (const Step& step : way) trails.back().points.push_back(fractions_of(step.place, result.size));
      trails.back().points.push_back(fractions_of(at, result.size));
    }
    if (!trails.empty()) detail::Overlay::renew(result).trails = std::move(trails);
  }

  void lose_sight(double /*later*/, Events& /*events*/) override { ways_.clear(); }
  void take_over(Analytic& earlier, Events& /*events*/) override {
    ways_ = std::move(dynamic_cast<Trails&>(earlier).ways_);
  }

 private:
  struct Step {
    Position place;
    double time;
  };

  static constexpr double seconds_shown = 2;
  static constexpr double seconds_between = 0.1;

  CountBy part_;
  std::map<std::int64_t, std::deque<Step>> ways_;  // By track.
};

AnalyticPtr open_trails(const AnalyticContext& context) {
  return needs_tracks(context.options) ? std::make_unique<Trails>(context.options) : nullptr;
}

}  // namespace

AnalyticFactory trails_analytic() { return {AnalyticFactory::Phase::count, open_trails}; }

}  // namespace inferry::pipeline
