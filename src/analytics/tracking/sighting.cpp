#include "analytics/tracking/sighting.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "analytics/tracking/box_index.h"
#include "inferry/matching.h"

namespace inferry::pipeline {
namespace {

/// A rider and a bicycle, or a person and their chair, share much less.
constexpr float least_iou_of_one_object = 0.85F;

}  // namespace

bool Sighting::has_class(int class_id) const {
  return std::ranges::find(detections, class_id, &Detection::class_id) != detections.end();
}

std::vector<Sighting> sightings_of(std::span<Detection> confident, std::span<Detection> doubtful) {
  std::vector<Detection*> all;
  std::vector<BoxIndex::Entry> entries;
  for (const std::span<Detection> group : {confident, doubtful}) {
    for (Detection& detection : group) {
      entries.push_back({detection.box, all.size()});
      all.push_back(&detection);
    }
  }
  const BoxIndex index(std::move(entries));
  const auto rank = [&](std::size_t i) {
    return std::tuple{i >= confident.size(), std::isnan(all[i]->score) ? 0 : -all[i]->score, i};
  };
  std::vector<std::size_t> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, rank);

  std::vector<Sighting> sightings(all.size());  // Each at the place of its best detection.
  std::vector<bool> is_taken(all.size());
  for (const std::size_t best : order) {
    if (is_taken[best]) continue;
    std::vector<std::size_t> members = index.meeting(all[best]->box);
    std::erase_if(members, [&](std::size_t i) {
      return is_taken[i] || all[i]->class_id == all[best]->class_id ||
             !(iou(*all[i], *all[best]) >= least_iou_of_one_object);
    });
    members.push_back(best);
    std::ranges::sort(members, {}, rank);
    Sighting& sighting = sightings[best];
    for (const std::size_t i : members) {
      if (sighting.has_class(all[i]->class_id)) continue;
      sighting.detections.push_back(all[i]);
      sighting.confident += i < confident.size() ? 1 : 0;
      is_taken[i] = true;
    }
  }
  std::erase_if(sightings, [](const Sighting& sighting) { return sighting.detections.empty(); });
  return sightings;
}

}  // namespace inferry::pipeline
