#include <algorithm>
#include <utility>

#include "analytics/events/album.h"
#include "analytics/events/telling.h"

namespace inferry::pipeline {
namespace {

/// Turns the tracks of one model in one source into events. Each that appears is gone later, under the same
/// id. An event has the class that leads the track's vote by then.
class EventDetector {
 public:
  EventDetector(double appear_after, double gone_after)
      : appear_after_(appear_after), gone_after_(gone_after) {}

  /// Doubtful detections keep an object present, but do not make one appear. Without an `album`, events
  /// have no picture.
  void update(const Observation& seen, Album* album, Events& events) {
    if (seen.scene_cut) end(*seen.scene_cut, events);
    const Result& result = seen.result;
    latest_ = EventTime::of(result);
    ++updates_;
    see(result, album);
    // The tracker counts outside the region too. An object may outlast its track, so it keeps the counts.
    for (auto& [track, object] : objects_) {
      for (auto& [class_id, candidate] : object.candidates)
        candidate.votes = seen.votes(track, class_id).value_or(candidate.votes);
    }
    for (const Detection& detection : result.detections) {
      Object& object = objects_.at(detection.track.value());
      const bool is_due =
          object.sightings == least_sightings && result.time - object.first_seen >= appear_after_;
      if (object.id.empty() && (is_due || appear_after_ == 0)) tell(object, Event::Kind::appeared, events);
    }
    for (const Detection& detection : seen.doubtful) {
      const auto known = objects_.find(detection.track.value_or(0));
      if (known != objects_.end()) known->second.last_seen = result.time;
    }
    for (auto entry = objects_.begin(); entry != objects_.end();) {
      Object& object = entry->second;
      const bool is_gone = result.time - object.last_seen > gone_after_;
      if (is_gone && !object.id.empty()) tell(object, Event::Kind::gone, events);
      entry = is_gone ? objects_.erase(entry) : std::next(entry);
    }
  }

  /// The view is lost, so all are gone, `later` seconds after the last picture.
  void end(double later, Events& events) {
    if (objects_.empty()) return;
    latest_.pass(later);
    for (auto& [track, object] : objects_) {
      if (!object.id.empty()) tell(object, Event::Kind::gone, events);
    }
    objects_.clear();
  }

  void take_over(EventDetector& former) {
    objects_ = std::move(former.objects_);
    latest_ = former.latest_;
    updates_ = former.updates_;
  }

 private:
  /// The moment at which an object scored best as one class.
  struct Candidate {
    Result result{};
    double time = 0;
    std::shared_ptr<const Snapshot> snapshot{};
    double votes = 0;
  };

  struct Object {
    std::map<int, Candidate> candidates{};  // By class.
    double first_seen = 0;
    double last_seen = 0;
    int sightings = 0;
    std::int64_t last_update = 0;
    std::string id{};  // Empty until it has appeared.
    std::string appeared_as{};
  };

  void see(const Result& result, Album* album) {
    std::vector<Candidate*> improved;
    for (const Detection& detection : result.detections) {
      Object& object = objects_[detection.track.value()];
      if (object.last_update == 0) object.first_seen = result.time;
      object.last_seen = result.time;
      // It may have a box of each of two classes.
      if (std::exchange(object.last_update, updates_) != updates_ && !result.still)
        object.sightings = std::min(object.sightings + 1, least_sightings);

      Candidate& candidate = object.candidates[detection.class_id];
      const std::vector<Detection>& best = candidate.result.detections;
      if (!best.empty() && detection.score <= best[0].score) continue;
      candidate.result = excerpt_of(result, {detection});
      candidate.time = result.time;
      candidate.snapshot.reset();  // First, so that the album compresses none to make room for its successor.
      improved.push_back(&candidate);
    }
    if (improved.empty() || album == nullptr || result.picture.empty()) return;
    const std::shared_ptr<const Snapshot> snapshot = album->keep(result.picture);
    for (Candidate* candidate : improved) candidate->snapshot = snapshot;
  }

  void tell(Object& object, Event::Kind kind, Events& events) const {
    const auto votes = [](const auto& entry) { return entry.second.votes; };
    const Candidate& winner = std::ranges::max_element(object.candidates, {}, votes)->second;
    if (kind == Event::Kind::appeared) {
      object.id = random_uuid();
      object.appeared_as = winner.result.detections[0].label;
    }
    Event event{.kind = kind,
                .result = winner.result,
                .first_seen = object.first_seen,
                .best_seen = winner.time,
                .last_seen = object.last_seen,
                .id = object.id};
    latest_.stamp(event.result);
    events.push_back({std::move(event), winner.snapshot, object.appeared_as});
  }

  double appear_after_;
  double gone_after_;
  std::map<std::int64_t, Object> objects_;  // By track.
  EventTime latest_;
  std::int64_t updates_ = 0;
};

class ObjectEvents : public Analytic {
 public:
  explicit ObjectEvents(const AnalyticContext& context)
      : detectors_(context.detectors.size(), {context.options.appear_after, context.options.gone_after}) {}

  void apply(Observation& seen, Events& events) override {
    detectors_[seen.detector].update(seen, seen.needs_snapshots ? &album_ : nullptr, events);
  }
  void lose_sight(double later, Events& events) override {
    for (EventDetector& detector : detectors_) detector.end(later, events);
  }
  void take_over(Analytic& earlier, Events& /*events*/) override {
    auto& former = dynamic_cast<ObjectEvents&>(earlier);
    for (std::size_t i = 0; i < detectors_.size(); ++i) detectors_[i].take_over(former.detectors_.at(i));
    album_ = std::move(former.album_);
  }

 private:
  std::vector<EventDetector> detectors_;
  Album album_;
};

AnalyticPtr open_events(const AnalyticContext& context) {
  return context.options.events ? std::make_unique<ObjectEvents>(context) : nullptr;
}

}  // namespace

AnalyticFactory events_analytic() { return {AnalyticFactory::Phase::report, open_events}; }

}  // namespace inferry::pipeline
