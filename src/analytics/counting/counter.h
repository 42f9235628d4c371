#pragma once

#include "analytics/counting/class_choice.h"
#include "analytics/counting/totals.h"
#include "analytics/events/album.h"
#include "analytics/events/telling.h"
#include "analytics/tracking/vote.h"
#include "core/data/overlay.h"

namespace inferry::pipeline {

/// What lines and zones share: it follows one source's tracks, and makes their events.
class Counter : public Analytic {
 public:
  void apply(Observation& seen, Events& events) final;
  void lose_sight(double later, Events& events) override;

 protected:
  struct Object {
    std::int64_t track = 0;
    std::size_t detector = 0;
    Detection detection{};  ///< The latest, which may be a doubtful one.
    Vote vote{};
    std::string label{};  ///< Of the class that leads the vote.
    double first_seen = 0;
    double last_seen = 0;
    int sightings = 0;
    bool has_appeared = false;  ///< By the rule of the event `appeared`.
    std::int64_t last_update = 0;

    bool is_one_of(const ClassChoice& classes) const { return classes.has(detector, vote.leader()); }
    Detection as_voted(Detection seen_as) const;
  };

  /// A picture and what it shows, for an event that may come later.
  struct Moment {
    Result result{};
    std::shared_ptr<const Snapshot> snapshot{};
  };
  using MomentPtr = std::shared_ptr<const Moment>;

  explicit Counter(const AnalyticContext& context);

  /// The object is in the present result.
  virtual void see(const Object& object, Events& events) = 0;

  /// It will not be seen again.
  virtual void forget(const Object& object, Events& events) = 0;

  /// All objects of the present result have been seen.
  virtual void conclude(Events& /*events*/) {}

  /// Shows the counts to the run, and returns them as they are drawn.
  virtual std::vector<detail::Overlay::Mark> publish() = 0;

  /// The rest of `take_over`, once the lines or zones have what they need of `former`.
  void take_objects(Counter& former);

  /// The present picture, with those detections.
  MomentPtr moment_of(std::vector<Detection> detections);

  /// Completes the event with the moment and the present time, and adds it if the source has events.
  void tell(Event event, const Object& object, const Moment& moment, detail::Overlay::Mark mark,
            Events& events) const;

  template <class Numbers>
  void show(const std::string& name, Numbers counts) const {
    if (stream_ != nullptr) stream_->counts.set(name, counts);
  }

  double now() const { return latest_.time; }
  Size picture() const { return picture_; }
  bool is_live() const { return stream_ != nullptr && stream_->is_live(); }
  const Object& object_of(std::int64_t track) const { return objects_.at(track); }

  const double appear_after_;
  const double gone_after_;
  Totals totals_;

 private:
  std::vector<const Object*> update(const Observation& seen);
  void forget_all(double later, Events& events);

  const StreamInfo* stream_;
  const bool has_events_;
  std::map<std::int64_t, Object> objects_;  // By track.
  std::int64_t updates_ = 0;
  EventTime latest_;
  Size picture_{};
  Album album_;

  // While a result is in hand.
  const Observation* present_ = nullptr;
  std::shared_ptr<const Snapshot> snapshot_;
};

/// Returns what messages call the line or zone. Throws `UsageError` for a name that is unfit or `taken`.
std::string claim_name(std::string_view kind, const std::string& name, std::set<std::string>& taken);

}  // namespace inferry::pipeline
