// Counts the objects that stay in a source's zones, and times them.
#include <utility>

#include "analytics/counting/counter.h"
#include "analytics/counting/zone_shape.h"
#include "core/error.h"

namespace inferry::pipeline {
namespace {

/// A stay begins well inside the zone, or after `appear_after` just inside. It ends well outside, or after
/// `gone_after` just outside or unseen. Its dwell runs from the first sighting inside to the last.
class ZoneCounter : public Counter {
 public:
  explicit ZoneCounter(const AnalyticContext& context) : Counter(context) {
    const SourceOptions& options = context.options;
    std::set<std::string> names;
    for (const Zone& zone : options.zones) {
      const std::string what = claim_name("zone", zone.name, names);
      areas_.push_back(
          {zone.name,
           polygon_of(zone.corners, what),
           {zone.classes.empty() ? options.count_classes : zone.classes, context.detectors, what},
           zone.count_by.value_or(options.count_by),
           zone.max_dwell.value_or(options.max_dwell),
           zone.max_occupancy.value_or(options.max_occupancy)});
      if (!(areas_.back().max_dwell >= 0 && areas_.back().max_occupancy >= 0))
        fail_usage("{}: max_dwell and max_occupancy cannot be negative; use 0 for no limit", what);
    }
    ZoneCounter::publish();
  }

  void lose_sight(double later, Events& events) override {
    std::vector<std::int64_t> last;
    for (const Area& area : areas_) last.push_back(std::ssize(in_sight(area)));
    Counter::lose_sight(later, events);
    // A file's counters keep what its last picture showed.
    for (std::size_t i = 0; i < areas_.size() && !is_live(); ++i) {
      if (last[i] > 0) show(areas_[i].name, ZoneCounts{totals_.get(areas_[i].key()), last[i]});
    }
  }

  /// Stays go on in a zone that keeps its name, also if it has moved: the next picture shows who is outside.
  void take_over(Analytic& earlier, Events& events) override {
    auto& former = dynamic_cast<ZoneCounter&>(earlier);
    std::map<std::string_view, Area*> by_name;
    for (Area& area : areas_) by_name.emplace(area.name, &area);
    for (Area& old : former.areas_) {
      Area* area = by_name[old.name];
      for (auto visit = old.visits.begin(); visit != old.visits.end();) {
        const Object& object = former.object_of((visit++)->first);
        if (area == nullptr || (object.is_one_of(old.classes) && !object.is_one_of(area->classes)))
          former.leave(object, old, events);
      }
      if (area == nullptr) continue;
      area->visits = std::move(old.visits);
      area->lingering = std::move(old.lingering);
      area->occupancy = old.occupancy;
      area->is_crowded = old.is_crowded && area->max_occupancy == old.max_occupancy;
    }
    take_objects(former);
  }

 private:
  struct Visit {
    double since = 0;
    double last_inside = 0;
    bool is_sure = false;  ///< It is more than jitter at the edge.
    bool has_overstayed = false;
    std::string id{};  ///< Empty until it is counted.
    MomentPtr best{};
  };

  struct Area {
    Totals::Key key() const { return {"zones", name, "entered"}; }

    std::string name;
    Polygon corners;
    ClassChoice classes;
    CountBy count_by;
    double max_dwell;
    int max_occupancy;

    std::map<std::int64_t, Visit> visits{};  ///< By track, like the next.
    std::set<std::int64_t> lingering{};      ///< They have left, but never got clear of the edge.
    int occupancy = 0;
    bool is_crowded = false;
  };

  void see(const Object& object, Events& events) override {
    for (Area& area : areas_) {
      const Whereabouts where = whereabouts_of(object.detection.box, area.count_by, area.corners, picture());
      if (where == Whereabouts::inside || where == Whereabouts::outside) area.lingering.erase(object.track);
      if (area.lingering.contains(object.track)) continue;
      if (where >= Whereabouts::just_inside) {
        stay(object, area, where, events);
      } else {
        stay_out(object, area, where, events);
      }
    }
  }

  void stay(const Object& object, Area& area, Whereabouts where, Events& events) {
    Visit& visit = area.visits.try_emplace(object.track, Visit{.since = now()}).first->second;
    visit.last_inside = now();
    visit.is_sure |= where == Whereabouts::inside || now() - visit.since >= appear_after_;
    if (visit.id.empty() && !(visit.is_sure && object.is_one_of(area.classes))) return;

    if (!visit.best || object.detection.score > visit.best->result.detections[0].score) {
      visit.best.reset();  // First, so that the album compresses none to make room for its successor.
      visit.best = moment_of({object.detection});
    }
    if (visit.id.empty() && object.has_appeared) enter(object, area, *moment_of({object.detection}), events);
    if (!visit.id.empty() && area.max_dwell > 0 && now() - visit.since > area.max_dwell &&
        !std::exchange(visit.has_overstayed, true))
      tell_of(Event::Kind::overstayed, object, area, *moment_of({object.detection}), events);
  }

  void stay_out(const Object& object, Area& area, Whereabouts where, Events& events) {
    const auto entry = area.visits.find(object.track);
    if (entry == area.visits.end()) return;
    const Visit& visit = entry->second;
    if (visit.id.empty()) {
      // What is fast may be through the zone before it is known to be real.
      if (visit.best && !object.has_appeared) return;
      if (!visit.best || !object.is_one_of(area.classes)) return leave(object, area, events);
      enter(object, area, *visit.best, events);
    }
    if (where == Whereabouts::just_outside) {
      if (now() - visit.last_inside <= gone_after_) return;
      area.lingering.insert(object.track);
    }
    leave(object, area, events);
  }

  void forget(const Object& object, Events& events) override {
    for (Area& area : areas_) {
      area.lingering.erase(object.track);
      if (area.visits.contains(object.track)) leave(object, area, events);
    }
  }

  void enter(const Object& object, Area& area, const Moment& moment, Events& events) {
    area.visits.at(object.track).id = random_uuid();
    ++area.occupancy;
    totals_.add_one(area.key());
    tell_of(Event::Kind::entered, object, area, moment, events);
  }

  void leave(const Object& object, Area& area, Events& events) {
    if (const Visit& visit = area.visits.at(object.track); !visit.id.empty()) {
      if (--area.occupancy <= area.max_occupancy) area.is_crowded = false;
      tell_of(Event::Kind::left, object, area, *visit.best, events);
    }
    area.visits.erase(object.track);
  }

  /// The tracks of the stays that the latest picture shows inside, the newest first.
  std::vector<std::int64_t> in_sight(const Area& area) const {
    std::vector<std::int64_t> tracks;
    for (const auto& [track, visit] : area.visits) {
      if (!visit.id.empty() && visit.last_inside == now()) tracks.push_back(track);
    }
    std::ranges::stable_sort(tracks, {}, [&](std::int64_t track) { return -area.visits.at(track).since; });
    return tracks;
  }

  /// One who has just gone out of view still occupies the zone, but must not raise an alarm.
  void conclude(Events& events) override {
    for (Area& area : areas_) {
      if (area.is_crowded || area.max_occupancy == 0 || area.occupancy <= area.max_occupancy) continue;
      const std::vector<std::int64_t> tracks = in_sight(area);
      if (std::ssize(tracks) <= area.max_occupancy) continue;
      area.is_crowded = true;
      std::vector<Detection> crowd;
      for (const std::int64_t track : tracks)
        crowd.push_back(object_of(track).as_voted(object_of(track).detection));
      tell_of(Event::Kind::crowded, object_of(tracks[0]), area, *moment_of(std::move(crowd)), events);
    }
  }

  void tell_of(Event::Kind kind, const Object& object, const Area& area, const Moment& moment,
               Events& events) {
    const Visit& visit = area.visits.at(object.track);
    const bool has_dwell = kind == Event::Kind::left || kind == Event::Kind::overstayed;
    tell({.kind = kind,
          .first_seen = visit.since,
          .last_seen = visit.last_inside,
          .id = kind == Event::Kind::crowded ? "" : visit.id,
          .zone = area.name,
          .dwell = has_dwell ? visit.last_inside - visit.since : 0,
          .occupancy = area.occupancy},
         object, moment, publish_one(area), events);
  }

  detail::Overlay::Mark publish_one(const Area& area) {
    const ZoneCounts counts{totals_.get(area.key()), area.occupancy};
    show(area.name, counts);
    return {area.corners, fmt::format("{}: {} now, {} entered", area.name, counts.now, counts.entered),
            counts.now > 0};
  }

  std::vector<detail::Overlay::Mark> publish() override {
    std::vector<detail::Overlay::Mark> marks;
    for (const Area& area : areas_) marks.push_back(publish_one(area));
    return marks;
  }

  std::vector<Area> areas_;
};

AnalyticPtr open_zones(const AnalyticContext& context) {
  return context.options.zones.empty() ? nullptr : std::make_unique<ZoneCounter>(context);
}

}  // namespace

AnalyticFactory zones_analytic() { return {AnalyticFactory::Phase::count, open_zones}; }

}  // namespace inferry::pipeline
