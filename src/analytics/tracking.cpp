// Gives each detection a track.
#include <deque>

#include "analytics/tracking/tracker.h"
#include "core/error.h"
#include "pipeline/clock.h"
#include "pipeline/stages/analytic.h"
#include "pipeline/stages/needs_tracks.h"

namespace inferry::pipeline {
namespace {

class Tracking : public Analytic {
 public:
  explicit Tracking(const AnalyticContext& context) {
    while (scenes_.size() < context.detectors.size())
      scenes_.push_back({Tracker(context.options.gone_after, *last_id_)});
  }

  void apply(Observation& seen, Events& /*events*/) override {
    Scene& scene = scenes_[seen.detector];
    Result& result = seen.result;
    if (seen.is_still) result.time = scene.stills++ / stills_a_second;  // They have no time of their own.
    if (result.size != scene.size || result.time < scene.time) {
      scene.tracker.forget_all();
      seen.scene_cut = result.clock ? std::max(result.time - scene.time, 0.0) : 0;
    }
    scene.size = result.size;
    scene.time = result.time;
    std::erase_if(seen.doubtful,
                  [](const Detection& found) { return !(found.score > Tracker::least_score); });
    scene.tracker.update(result.detections, seen.doubtful, result.time);
    seen.votes = [&scene](std::int64_t track, int class_id) {
      const Vote* vote = scene.tracker.vote_of(track);
      return vote != nullptr ? std::optional(vote->sum_of(class_id)) : std::nullopt;
    };
  }

  void lose_sight(double /*later*/, Events& /*events*/) override {
    for (Scene& scene : scenes_) scene.tracker.forget_all();
  }

  void take_over(Analytic& earlier, Events& /*events*/) override {
    auto& former = dynamic_cast<Tracking&>(earlier);
    last_id_.swap(former.last_id_);
    scenes_.swap(former.scenes_);
  }

 private:
  struct Scene {
    Tracker tracker;
    Size size{};
    double time = 0;
    double stills = 0;
  };

  std::unique_ptr<std::int64_t> last_id_ = std::make_unique<std::int64_t>();  // The trackers refer to it.
  std::deque<Scene> scenes_;                                                  // By detector.
};

AnalyticPtr open_tracking(const AnalyticContext& context) {
  if (!(context.options.appear_after >= 0 && context.options.gone_after >= 0))
    fail_usage("appear_after and gone_after cannot be negative");
  return needs_tracks(context.options) ? std::make_unique<Tracking>(context) : nullptr;
}

}  // namespace

AnalyticFactory tracking_analytic() {
  return {AnalyticFactory::Phase::track, open_tracking,
          [](const SourceOptions& options) { return needs_tracks(options) ? Tracker::least_score : 1; }};
}

}  // namespace inferry::pipeline
