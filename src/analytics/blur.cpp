// Hides objects in the pictures of results, before events and sinks get them. What is in doubt is hidden too.
// The outputs are read a second time for it, with nothing left out. So results are the same with it, and no
// option uncovers an object.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "analytics/tracking/tracker.h"
#include "core/data/places.h"
#include "pipeline/hiding.h"
#include "pipeline/stages/analytic.h"
#include "pipeline/stages/needs_tracks.h"
#include "predict/asked.h"

namespace inferry::pipeline {
namespace {

/// Keeps an object hidden while the model misses it. Its tracks are its own, since results lack many objects.
class HiddenObjects {
 public:
  /// Takes what was found `seconds` after the last picture, and gives the areas to hide.
  std::vector<Box> update(std::vector<Detection> found, double seconds) {
    time_ += seconds;
    tracker_.update(found, {}, time_);
    std::vector<Box> areas;
    for (auto& [track, object] : objects_) ++object.misses;
    for (const Detection& detection : found) {
      areas.push_back(area_to_hide(detection.box));
      if (detection.track) see(*detection.track, detection.box);
    }
    std::erase_if(objects_, [&](const auto& entry) {
      return entry.second.misses > least_misses && time_ - entry.second.time > hold;
    });
    for (const auto& [track, object] : objects_) {
      if (object.misses > 0) areas.push_back(area_of_missed(object));
    }
    return areas;
  }

 private:
  // An object stays hidden for so many seconds, and so many pictures.
  static constexpr double hold = 1;
  static constexpr int least_misses = 2;

  struct Object {
    Box box{};
    double time = 0;
    int misses = 0;
    std::optional<std::array<float, 2>> speed{};  // In pixels a second.
  };

  void see(std::int64_t track, const Box& box) {
    const auto [entry, is_new] = objects_.try_emplace(track, Object{box, time_});
    Object& object = entry->second;
    if (is_new || object.misses == 0) return;
    const auto twice_seconds = static_cast<float>(2 * (time_ - object.time));
    const std::array speed{(box.x1 + box.x2 - object.box.x1 - object.box.x2) / twice_seconds,
                           (box.y1 + box.y2 - object.box.y1 - object.box.y2) / twice_seconds};
    const std::array before = object.speed.value_or(speed);
    object = {box, time_, 0, std::array{(speed[0] + before[0]) / 2, (speed[1] + before[1]) / 2}};
  }

  /// It may have stopped, or have gone on.
  Box area_of_missed(const Object& object) const {
    const auto seconds = static_cast<float>(time_ - object.time);
    const auto [across, down] = object.speed.value_or(std::array<float, 2>{});
    const Box last = area_to_hide(object.box, object.speed ? 0.15F : 0.4F);
    return hull_around(last, {last.x1 + across * seconds, last.y1 + down * seconds,
                              last.x2 + across * seconds, last.y2 + down * seconds});
  }

  std::int64_t last_id_ = 0;
  Tracker tracker_{hold, last_id_};
  std::map<std::int64_t, Object> objects_;  // By track.
  double time_ = 0;                         // It stands still while the picture does.
};

/// Keeps an object hidden while the model takes it for another class, as it takes a car from above for a
/// phone.
class MistakenObjects {
 public:
  /// As `HiddenObjects::update`. The results hold the other classes.
  std::vector<Box> update(std::vector<Detection> all, std::span<const Result> results, double seconds) {
    const std::size_t found = all.size();
    std::set<std::string> labels;
    for (const Detection& object : all) labels.insert(object.label);
    for (const Result& result : results) {
      for (const Detection& other : result.detections) {
        if (!labels.contains(other.label))
          all.push_back(
              {.label = other.label, .class_id = other.class_id, .score = other.score, .box = other.box});
      }
    }
    time_ += seconds;
    tracker_.update(all, {}, time_);
    std::erase_if(hidden_, [&](const auto& entry) { return time_ - entry.second.time > hold; });
    for (const Detection& object : std::span(all).first(found)) {
      if (object.track) hidden_[*object.track] = {object.label, time_};
    }
    std::vector<Box> areas;
    for (const Detection& other : std::span(all).subspan(found)) {
      const auto known = hidden_.find(other.track.value_or(0));
      if (known != hidden_.end() && known->second.label != other.label)
        areas.push_back(area_to_hide(other.box));
    }
    return areas;
  }

 private:
  static constexpr double hold = 10;  // In seconds. Not for good, since the hidden class may be the mistake.

  struct LastHidden {
    std::string label;
    double time = 0;
  };

  std::int64_t last_id_ = 0;
  Tracker tracker_{1, last_id_};
  std::map<std::int64_t, LastHidden> hidden_;  // By track.
  double time_ = 0;
};

void add_areas_around(const Box& seen, Size picture, std::vector<Box>& areas) {
  const auto width = static_cast<float>(picture.width);
  const auto height = static_cast<float>(picture.height);
  for (const Box& strip : {Box{0, 0, width, seen.y1}, Box{0, seen.y2, width, height},
                           Box{0, seen.y1, seen.x1, seen.y2}, Box{seen.x2, seen.y1, width, seen.y2}}) {
    if (strip.x2 - strip.x1 >= 0.5F && strip.y2 - strip.y1 >= 0.5F) areas.push_back(strip);
  }
}

class Blur : public Analytic {
 public:
  Blur(const SourceOptions& options, std::vector<std::string> finders)
      : finders_(std::move(finders)), masks_(options.motion_masks), follows_stills_(needs_tracks(options)) {}

  void apply(Observation& /*seen*/, Events& /*events*/) override {}

  void apply_to_input(std::span<Result> results, std::span<const Sight> sights, bool is_still) override {
    if (results.empty() || results[0].picture.empty()) return;
    const Result& first = results[0];
    const Size size = first.picture.upright_size();
    const bool is_resized = std::exchange(size_, size) != size;
    if (is_resized || (is_still && !follows_stills_)) objects_ = std::make_unique<Followed>();
    const double since = first.time - std::exchange(time_, first.time);
    const double seconds = is_still ? 0.04 : std::fmax(since, 0.005);
    if (!first.still || is_resized) look(results, sights, seconds);

    std::vector<Box> areas = areas_;
    if (first.still) add_masks(areas);
    const Frame picture = with_areas_hidden(first.picture, areas);
    for (Result& result : results) {
      result.picture = picture;
      hide_in_maps(result, seen_[result.model], areas);
    }
  }

  void take_over(Analytic& earlier, Events& /*events*/) override {
    auto& former = dynamic_cast<Blur&>(earlier);
    size_ = former.size_;
    time_ = former.time_;
    objects_ = std::move(former.objects_);
    seen_ = std::move(former.seen_);
    areas_ = std::move(former.areas_);
  }

 private:
  struct Followed {
    HiddenObjects missed;
    MistakenObjects mistaken;
  };

  void look(std::span<const Result> results, std::span<const Sight> sights, double seconds) {
    std::vector<Detection> found;
    seen_.clear();
    for (const Sight& sight : sights) {
      seen_[sight.model] = sight.seen;
      found.insert(found.end(), sight.objects.begin(), sight.objects.end());
    }
    areas_ = objects_->mistaken.update(found, results, seconds);
    std::ranges::move(objects_->missed.update(std::move(found), seconds), std::back_inserter(areas_));
    for (const std::string& model : finders_) add_areas_around(seen_[model], size_, areas_);
  }

  /// Anything may have come there since the model looked. The motion gate is blind a little beyond them.
  void add_masks(std::vector<Box>& areas) const {
    constexpr float beyond = 8;
    for (const auto& corners : masks_) {
      if (corners.empty()) continue;
      const Box mask = hull_around(corners, size_);
      areas.push_back({mask.x1 - beyond, mask.y1 - beyond, mask.x2 + beyond, mask.y2 + beyond});
    }
  }

  std::vector<std::string> finders_;  // The models that know some of the classes.
  std::vector<std::vector<std::array<double, 2>>> masks_;
  bool follows_stills_;

  Size size_;
  double time_ = 0;
  std::unique_ptr<Followed> objects_;

  // Of the last picture that went to the models.
  std::map<std::string, Box> seen_;  // By model; empty for one that has failed.
  std::vector<Box> areas_;
};

AnalyticPtr open_blur(const AnalyticContext& context) {
  const std::vector<std::string>& classes = context.options.blur;
  if (classes.empty()) return nullptr;
  std::vector<predict::LoadedModel*> models;
  std::vector<std::string> finders;
  for (const Detector& detector : context.detectors) {
    models.push_back(detector.loaded);
    if (std::ranges::any_of(classes,
                            [&](const std::string& name) { return finds_class(*detector.loaded, name); }))
      finders.push_back(detector.model);
  }
  if (!models.empty()) check_hidden_classes(classes, models);
  return std::make_unique<Blur>(context.options, std::move(finders));
}

}  // namespace

AnalyticFactory blur_analytic() {
  return {
      AnalyticFactory::Phase::hide, open_blur,
      [](const SourceOptions& options) { return options.blur.empty() ? 1 : predict::least_believed_score; },
      [](const SourceOptions& options) { return options.blur; }};
}

}  // namespace inferry::pipeline
