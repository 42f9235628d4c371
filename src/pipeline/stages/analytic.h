#pragma once

#include <span>

#include "inferry/pipeline.h"
#include "inferry/recipe.h"
#include "pipeline/stages/stream_info.h"

namespace inferry::predict {
class LoadedModel;
}

namespace inferry::pipeline {

/// A picture that is kept for events. Any thread may use it.
class Snapshot {
 public:
  virtual ~Snapshot() = default;
  virtual Frame picture() const = 0;
  virtual std::size_t bytes() const = 0;  ///< The memory that it holds now.
};

/// An event on its way to the sinks. Only those that show its picture ask for the pixels.
struct PendingEvent {
  Event event{};                               ///< Without its picture.
  std::shared_ptr<const Snapshot> snapshot{};  ///< Null where there is no picture, or none is kept.
  std::string appeared_as{};                   ///< The label of the object's first event.

  Event with_picture() const {
    Event whole = event;
    if (snapshot) whole.result.picture = snapshot->picture();
    return whole;
  }
};

using Events = std::vector<PendingEvent>;

/// One result on its way through a source's analytics. Each finds here what the earlier ones left.
struct Observation {
  Result& result;
  std::size_t detector = 0;  ///< Its place in `AnalyticContext::detectors`.
  bool is_still = false;
  bool needs_snapshots = true;  ///< Some sink shows the pictures of events.

  /// Of all the input's models. An analytic sees each before the next sees any.
  std::span<Result> results{};

  std::vector<Detection> doubtful{};  ///< Those below their threshold. No sink gets them.

  /// If it shows another scene than the last result: the seconds after that at which the old scene ended.
  std::optional<double> scene_cut{};

  /// The sum of the scores that a track has had as a class; nothing once the track has been given up.
  std::function<std::optional<double>(std::int64_t track, int class_id)> votes{};
};

/// What one model and its followers saw of an input, for analytics that have `needed_classes`.
struct Sight {
  std::string model{};
  Box seen{};                        ///< The part of the picture.
  std::vector<Detection> objects{};  ///< All that might be of those classes, whatever the result leaves out.
};

/// Changes one source's results, or makes events of them. It gets them in order, on the dispatcher's thread.
class Analytic {
 public:
  virtual ~Analytic() = default;
  virtual void apply(Observation& seen, Events& events) = 0;

  /// Then it gets all of the input's results, even if no detector has given one. A model that has failed or
  /// was skipped has no sight.
  virtual void apply_to_input(std::span<Result> /*results*/, std::span<const Sight> /*sights*/,
                              bool /*is_still*/) {}

  /// Whether `apply` would leave it in the result. Workers ask, so that a cascade passes over the others.
  virtual bool keeps(std::size_t /*detector*/, const Detection& /*found*/, Size /*picture*/) const {
    return true;
  }

  /// The source has ended, or has been away for so long that nothing is known to be there.
  /// That is `later` seconds after its last picture.
  virtual void lose_sight(double /*later*/, Events& /*events*/) {}

  /// A reload has made it to replace `earlier`, which is of its own type and is not called again. It goes on
  /// with the objects in sight, so that none is told or counted twice.
  virtual void take_over(Analytic& /*earlier*/, Events& /*events*/) {}
};

using AnalyticPtr = std::unique_ptr<Analytic>;

/// One of a source's models that may give boxes.
struct Detector {
  std::string model{};
  const Recipe* recipe = nullptr;
  bool reports_doubtful = false;  ///< It reaches below its own `conf`, for some source's `least_score`.
  predict::LoadedModel* loaded = nullptr;
};

struct AnalyticContext {
  const SourceOptions& options;
  const std::vector<Detector>& detectors;
  const StreamInfo* stream = nullptr;
  const PipelineOptions* run = nullptr;
};

/// A file analytics/NAME.cpp defines `AnalyticFactory NAME_analytic()`.
struct AnalyticFactory {
  /// Analytics are applied in this order, and within a phase by their files' names.
  /// Tracks come before the selection, so that what steps out of a region and back keeps its track.
  enum class Phase { threshold, track, hide, select, count, report };
  Phase phase;

  /// Null if the source does not ask for it. Throws `UsageError` for options that are wrong.
  AnalyticPtr (*open)(const AnalyticContext&);

  /// The lowest score that it has a use for, if the model's own `conf` may not do; else 1.
  float (*least_score)(const SourceOptions&) = [](const SourceOptions&) { return 1.0F; };

  /// The classes that it must see, even where results leave them out. It gets them in a `Sight`.
  std::vector<std::string> (*needed_classes)(const SourceOptions&) = [](const SourceOptions&) {
    return std::vector<std::string>();
  };
};

}  // namespace inferry::pipeline
