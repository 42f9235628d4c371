#include "analytics/tracking/tracker.h"

#include <algorithm>
#include <utility>

#include "analytics/tracking/assignment.h"
#include "analytics/tracking/box_index.h"
#include "inferry/matching.h"

namespace inferry::pipeline {
namespace {

// The paper's deviations, in box sizes for each frame, at its 30 frames a second.
constexpr double frame_rate = 30;
constexpr double value_noise = 1.0 / 20;
constexpr double rate_noise = frame_rate / 160;

/// What has been seen once may be missed for this long, as happens while it enters the picture.
constexpr double tentative_memory = 0.5;

/// Detectors waver between car and truck, but a person must not become the chair that they sat on.
constexpr float least_iou_across_classes = 0.7F;

/// In a heap of boxes, a track competes for its best ones only, so that memory follows their number.
constexpr std::size_t most_offers = 64;

/// Equal boxes come in the same order each time, so of equal gains those nearest to the row's number are
/// kept.
void keep_best(std::vector<Offer>& offers, std::size_t row) {
  if (offers.size() <= most_offers) return;
  std::ranges::nth_element(offers, offers.begin() + most_offers, {}, [&](const Offer& offer) {
    return std::pair{-offer.gain, std::max(offer.column, row) - std::min(offer.column, row)};
  });
  offers.resize(most_offers);
  offers.shrink_to_fit();
}

double square(double value) { return value * value; }

Box grown(const Box& box, float part) {
  const float across = part * (box.x2 - box.x1);
  const float down = part * (box.y2 - box.y1);
  return {box.x1 - across, box.y1 - down, box.x2 + across, box.y2 + down};
}

}  // namespace

Tracker::Axis::Axis(double value, double scale)
    : value_(value),
      value_variance_(square(2 * value_noise * scale)),
      rate_variance_(square(10 * rate_noise * scale)) {}

void Tracker::Axis::predict(double seconds, double scale) {
  const double value_spread = square(value_noise * scale) * frame_rate * seconds;
  const double rate_spread = square(rate_noise * scale) * frame_rate * seconds;
  value_ += rate_ * seconds;
  value_variance_ +=
      seconds * (2 * covariance_ + seconds * (rate_variance_ + rate_spread / 3)) + value_spread;
  covariance_ += seconds * (rate_variance_ + rate_spread / 2);
  rate_variance_ += rate_spread;
}

void Tracker::Axis::correct(double measured, double scale) {
  const double total = value_variance_ + square(value_noise * std::max(scale, 1.0));
  const double value_gain = value_variance_ / total;
  const double rate_gain = covariance_ / total;
  const double surprise = measured - value_;
  value_ += value_gain * surprise;
  rate_ += rate_gain * surprise;
  rate_variance_ -= rate_gain * covariance_;
  covariance_ *= 1 - value_gain;
  value_variance_ *= 1 - value_gain;
}

Tracker::Track::Track(std::int64_t number, const Detection& first, double time)
    : id(number),
      class_id(first.class_id),
      last_seen(time),
      x((first.box.x1 + first.box.x2) / 2, first.box.x2 - first.box.x1),
      y((first.box.y1 + first.box.y2) / 2, first.box.y2 - first.box.y1),
      width(first.box.x2 - first.box.x1, first.box.x2 - first.box.x1),
      height(first.box.y2 - first.box.y1, first.box.y2 - first.box.y1) {}

void Tracker::Track::predict(double seconds) {
  for (Axis* size : {&width, &height}) {
    if (state == State::lost) size->halt();  // Else a box that shrank as it was hidden would vanish.
    Axis& place = size == &width ? x : y;
    const double scale = size->value();
    place.predict(seconds, scale);
    size->predict(seconds, scale);
  }
}

void Tracker::Track::correct(const Detection& detection, double time) {
  const Box& seen = detection.box;
  const double across = seen.x2 - seen.x1;
  const double down = seen.y2 - seen.y1;
  x.correct(seen.x1 + across / 2, across);
  y.correct(seen.y1 + down / 2, down);
  width.correct(across, across);
  height.correct(down, down);
  class_id = detection.class_id;
  last_seen = time;
  state = State::followed;
  is_matched = true;
}

void Tracker::Track::claim(const Sighting& sighting) {
  for (Detection* detection : sighting.detections) detection->track = id;
  for (std::size_t i = 0; i < sighting.confident; ++i) vote.add(*sighting.detections[i]);
}

Box Tracker::Track::box() const {
  const auto side = [](const Axis& centre, const Axis& size, double sign) {
    return static_cast<float>(centre.value() + sign * std::max(size.value(), 1.0) / 2);
  };
  return {side(x, width, -1), side(y, height, -1), side(x, width, 1), side(y, height, 1)};
}

void Tracker::match(std::initializer_list<State> states, std::span<const Sighting> sightings, float least_iou,
                    float reach) {
  std::vector<BoxIndex::Entry> unmatched;
  for (std::size_t i = 0; i < sightings.size(); ++i) {
    if (!sightings[i].best().track) unmatched.push_back({grown(sightings[i].best().box, reach), i});
  }
  const BoxIndex index(std::move(unmatched));

  std::vector<Track*> open;
  std::vector<std::vector<Offer>> offers;
  for (Track& track : tracks_) {
    if (track.is_matched || std::ranges::count(states, track.state) == 0) continue;
    const Box expected = track.box();
    std::vector<Offer>& own = offers.emplace_back();
    for (const std::size_t column : index.meeting(grown(expected, reach))) {
      const Sighting& sighting = sightings[column];
      const Box& seen = sighting.best().box;
      const float gain = sighting.has_class(track.class_id) || sighting.has_class(track.vote.leader())
                             ? iou(grown(expected, reach), grown(seen, reach)) - least_iou
                             : iou(expected, seen) - least_iou_across_classes;
      if (gain > 0) own.push_back({column, gain});
    }
    keep_best(own, open.size());
    open.push_back(&track);
  }
  for (const auto& [row, column] : best_pairs(offers, sightings.size())) {
    open[row]->correct(sightings[column].best(), time_);
    open[row]->claim(sightings[column]);
  }
}

void Tracker::start_tracks(std::span<const Sighting> sightings) {
  std::vector<BoxIndex::Entry> matched;
  for (std::size_t i = 0; i < sightings.size(); ++i) {
    if (sightings[i].best().track) matched.push_back({sightings[i].best().box, i});
  }
  if (matched.size() == sightings.size()) return;
  const BoxIndex index(std::move(matched));
  // An object's boxes of two classes drift apart now and then, which must not make a second object of it.
  const auto owner_of = [&](const Detection& stray) -> Track* {
    for (const std::size_t i : index.meeting(stray.box)) {
      const Sighting& other = sightings[i];
      if (other.has_class(stray.class_id)) continue;
      Track& track = *std::ranges::lower_bound(tracks_, other.best().track.value(), {}, &Track::id);
      if (track.vote.sum_of(stray.class_id) > 0 && iou(stray, other.best()) > least_iou_across_classes)
        return &track;
    }
    return nullptr;
  };
  for (const Sighting& sighting : sightings) {
    if (sighting.best().track) continue;
    Track* owner = owner_of(sighting.best());
    (owner != nullptr ? *owner : tracks_.emplace_back(++last_id_, sighting.best(), time_)).claim(sighting);
  }
}

const Vote* Tracker::vote_of(std::int64_t track) const {
  const auto found = std::ranges::lower_bound(tracks_, track, {}, &Track::id);
  return found != tracks_.end() && found->id == track ? &found->vote : nullptr;
}

void Tracker::update(std::span<Detection> confident, std::span<Detection> doubtful, double time) {
  const double step = std::max(time - std::exchange(time_, time), 0.0);
  // A track is given up only once it has been looked for, so that pictures may be any time apart.
  std::erase_if(tracks_, [&](const Track& track) {
    return track.state == State::lost && time - track.last_seen > memory_;
  });
  for (Track& track : tracks_) {
    track.predict(std::min(step, memory_));
    track.is_matched = false;
  }
  // The longer nothing was looked at, the less boxes need overlap: they grow by their size in a second.
  const auto reach = static_cast<float>(std::min(step, 0.5));
  const std::vector<Sighting> sightings = sightings_of(confident, doubtful);
  const auto first_doubtful = std::ranges::find(sightings, 0U, &Sighting::confident);
  const std::span sure(sightings.begin(), first_doubtful);
  match({State::followed, State::lost}, sure, 0.2F, reach);
  match({State::followed}, {first_doubtful, sightings.end()}, 0.5F, reach);
  // What has been seen once has no speed yet, so its box is still where it was.
  match({State::tentative}, sure, 0.2F, static_cast<float>(std::min(3 * step, 1.0)));

  std::erase_if(tracks_, [&](const Track& track) {
    return track.state == State::tentative && time - track.last_seen > std::min(tentative_memory, memory_);
  });
  for (Track& track : tracks_) {
    if (!track.is_matched && track.state == State::followed) track.state = State::lost;
  }
  start_tracks(sure);
}

}  // namespace inferry::pipeline
