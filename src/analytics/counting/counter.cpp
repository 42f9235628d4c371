#include "analytics/counting/counter.h"

#include <cmath>
#include <utility>

#include "core/error.h"
#include "core/text.h"

namespace inferry::pipeline {

std::string claim_name(std::string_view kind, const std::string& name, std::set<std::string>& taken) {
  constexpr std::size_t longest = 100;
  bool is_text = !name.empty() && name.size() <= longest;
  for (std::string_view rest = name; is_text && !rest.empty();) {
    const char32_t character = pop_code_point(rest);
    is_text = character >= ' ' && character != 0x7F && character != 0xFFFD;
  }
  if (!is_text) fail_usage("each {} needs a name: one line of UTF-8, of at most {} bytes", kind, longest);
  if (!taken.insert(name).second)
    fail_usage("two {}s are called {}; give each its own name", kind, quote(name));
  return fmt::format("{} {}", kind, quote(name));
}

Counter::Counter(const AnalyticContext& context)
    : appear_after_(context.options.appear_after),
      gone_after_(context.options.gone_after),
      totals_(context),
      stream_(context.stream),
      has_events_(context.options.events) {}

Detection Counter::Object::as_voted(Detection seen_as) const {
  seen_as.class_id = vote.leader();
  seen_as.label = label;
  return seen_as;
}

/// Returns those that are in the result. Doubtful detections move an object, but do not make one.
std::vector<const Counter::Object*> Counter::update(const Observation& seen) {
  std::vector<const Object*> present;
  const auto move = [&](Object& object, const Detection& found, bool is_confident) {
    // Of its boxes in several classes, the best comes first.
    if (std::exchange(object.last_update, updates_) == updates_) return;
    object.detection = found;
    object.last_seen = now();
    if (is_confident && !seen.result.still)
      object.sightings = std::min(object.sightings + 1, least_sightings);
    const bool is_due = object.sightings == least_sightings && now() - object.first_seen >= appear_after_;
    object.has_appeared |= is_confident && (is_due || appear_after_ == 0);
    present.push_back(&object);
  };
  const auto has_place = [](const Detection& found) {
    return found.track && std::isfinite(found.box.x1 + found.box.y1 + found.box.x2 + found.box.y2);
  };
  ++updates_;
  for (const Detection& found : seen.result.detections) {
    if (!has_place(found)) continue;
    const auto [entry, is_new] = objects_.try_emplace(*found.track);
    Object& object = entry->second;
    if (is_new) object = {.track = *found.track, .detector = seen.detector, .first_seen = now()};
    object.vote.add(found);
    if (object.vote.leader() == found.class_id) object.label = found.label;
    move(object, found, true);
  }
  for (const Detection& found : seen.doubtful) {
    const auto known = has_place(found) ? objects_.find(*found.track) : objects_.end();
    if (known != objects_.end()) move(known->second, found, false);
  }
  return present;
}

void Counter::apply(Observation& seen, Events& events) {
  if (seen.scene_cut && seen.detector == 0) forget_all(*seen.scene_cut, events);
  if (seen.result.size.width <= 0 || seen.result.size.height <= 0) return;
  latest_ = EventTime::of(seen.result);
  picture_ = seen.result.size;
  present_ = &seen;
  const std::vector<const Object*> present = update(seen);
  // Those who have gone make room before others come.
  for (auto entry = objects_.begin(); entry != objects_.end();) {
    const Object& object = entry->second;
    const bool is_gone = object.detector == seen.detector && now() - object.last_seen > gone_after_;
    if (is_gone) forget(object, events);
    entry = is_gone ? objects_.erase(entry) : std::next(entry);
  }
  for (const Object* object : present) see(*object, events);
  conclude(events);
  present_ = nullptr;
  snapshot_.reset();
  std::ranges::move(publish(), std::back_inserter(detail::Overlay::renew(seen.result).marks));
}

void Counter::forget_all(double later, Events& events) {
  if (objects_.empty()) return;
  latest_.pass(later);
  for (const auto& [track, object] : objects_) forget(object, events);
  objects_.clear();
  publish();
}

void Counter::lose_sight(double later, Events& events) {
  forget_all(later, events);
  totals_.flush();
}

void Counter::take_objects(Counter& former) {
  objects_ = std::move(former.objects_);
  updates_ = former.updates_;
  latest_ = former.latest_;
  picture_ = former.picture_;
  album_ = std::move(former.album_);
  publish();
}

Counter::MomentPtr Counter::moment_of(std::vector<Detection> detections) {
  const Result& result = present_->result;
  if (!snapshot_ && has_events_ && present_->needs_snapshots && !result.picture.empty())
    snapshot_ = album_.keep(result.picture);
  Moment moment{excerpt_of(result, std::move(detections)), snapshot_};
  moment.result.time = now();
  return std::make_shared<const Moment>(std::move(moment));
}

void Counter::tell(Event event, const Object& object, const Moment& moment, detail::Overlay::Mark mark,
                   Events& events) const {
  if (!has_events_) return;
  if (event.id.empty()) event.id = random_uuid();
  event.best_seen = moment.result.time;
  event.result = moment.result;
  event.result.detections.at(0) = object.as_voted(moment.result.detections.at(0));
  latest_.stamp(event.result);
  detail::Overlay::renew(event.result).marks.push_back(std::move(mark));
  events.push_back({std::move(event), moment.snapshot, object.label});
}

}  // namespace inferry::pipeline
