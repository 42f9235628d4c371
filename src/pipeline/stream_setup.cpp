// A stream's filters and analytics: opening them, and replacing them while it runs.
#include <algorithm>
#include <tuple>
#include <utility>

#include "config/labels.h"
#include "core/error.h"
#include "pipeline/stream.h"

namespace inferry::pipeline {
namespace {

/// The names of the classes that a detector may report; none if it has no names.
void add_labels(const Recipe& recipe, std::vector<std::string>& labels) {
  if (recipe.classes.empty()) std::ranges::copy(recipe.labels, std::back_inserter(labels));
  for (const std::string& name : recipe.classes) {
    for (const int number : classes_called(name, recipe.labels, recipe.labels.size()))
      labels.push_back(label_of(recipe.labels, number));
  }
}

/// Forgets the lines and zones that are gone.
void keep_named(Counts& counts, const SourceOptions& options) {
  SourceStats before;
  counts.copy_to(before);
  const auto stays = [](const auto& all) {
    return [&all](const auto& counted) {
      return std::ranges::any_of(all, [&](const auto& one) { return one.name == counted.first; });
    };
  };
  const auto gone = std::erase_if(before.lines, std::not_fn(stays(options.lines))) +
                    std::erase_if(before.zones, std::not_fn(stays(options.zones)));
  if (gone > 0) counts.set_all(before);
}

}  // namespace

float least_score_for(const SourceOptions& options, const Factories& factories) {
  float least = 1;
  for (const AnalyticFactory& analytic : factories.analytics)
    least = std::min(least, analytic.least_score(options));
  return least;
}

SourceOptions tuned(SourceOptions options, const SourceOptions& wanted) {
  const auto tuning = [](auto& of) {
    return std::tie(of.fps, of.thresholds, of.roi, of.more_rois, of.track, of.appear_after, of.lines,
                    of.zones, of.count_classes, of.count_by, of.max_dwell, of.max_occupancy, of.motion,
                    of.motion_recheck, of.motion_masks, of.tile, of.tile_overlap, of.crop_to_roi);
  };
  tuning(options) = tuning(wanted);
  return options;
}

std::vector<Rect> StreamSetup::regions_of(const Frame& picture, const ModelSlot& slot) const {
  if (filters.empty() || picture.empty()) return {};
  const Size size = picture.upright_size();
  std::vector<Rect> regions{{0, 0, size.width, size.height}};
  for (const FilterPtr& filter : filters) filter->cut(size, *slot.recipe, regions);
  return regions;
}

SetupPtr Stream::make_setup(const SourceOptions& wanted, const std::vector<SlotPtr>& models,
                            const StreamSetup* before) const {
  auto made = std::make_shared<StreamSetup>(StreamSetup{&wanted});
  const float least_conf = least_score_for(wanted, context_->factories);
  std::vector<const Recipe*> recipes;
  for (std::size_t i = 0; i < plan.models.size(); ++i) {
    // What the workers hold now will meet the new analytics, which must expect scores as low as it has.
    const float least = std::min(least_conf, before != nullptr ? before->slots[i]->least_conf : 1);
    recipes.push_back(
        made->slots.emplace_back(context_->forms.reaching(models[plan.models[i]], least))->recipe);
  }
  for (const FilterFactory& factory : context_->factories.filters) {
    if (FilterPtr opened = about(name(), [&] { return factory.open({wanted, recipes}); }))
      made->filters.push_back(std::move(opened));
  }
  return made;
}

AnalyticChain Stream::open_analytics(const StreamSetup& setup, const StreamInfo& counted) const {
  std::vector<Detector> detectors;
  for (const SlotPtr& slot : setup.slots) {
    if (may_give_boxes(*slot->recipe))
      detectors.push_back(
          {slot->name, slot->recipe, slot->recipe->conf > slot->least_conf, slot->model.get()});
  }
  return about(name(), [&] {
    return AnalyticChain(context_->factories.analytics,
                         {*setup.options, detectors, &counted, &context_->run});
  });
}

void Stream::prepare(const StreamContext& context, const std::vector<SlotPtr>& models) {
  context_ = &context;
  const SetupPtr made = make_setup(plan.options, models, nullptr);
  for (const SlotPtr& slot : made->slots) {
    if (plan.options.events && may_give_boxes(*slot->recipe)) add_labels(*slot->recipe, labels);
  }
  keep_named(counts, plan.options);
  exchange(made, open_analytics(*made, *this));
  needed_classes.assign(analytics.needed_classes().begin(), analytics.needed_classes().end());
}

SetupPtr Stream::propose(const SourceOptions* wanted, const std::vector<SlotPtr>& models) {
  SetupPtr before = proposed.lock();
  if (!before) before = setup();
  if (!before) return nullptr;
  const SourceOptions& usual = *before->options;
  SourceOptions next = tuned(usual, wanted != nullptr ? *wanted : usual);
  if (plan.flow == Flow::lossless) next.fps = 0;
  SetupPtr made = make_setup(next == usual ? usual : keep(next), models, before.get());
  const StreamInfo on_trial(StreamPlan{.names = {name()}, .options = next});
  open_analytics(*made, on_trial);
  return made;
}

void Stream::adopt(SetupPtr setup, Events& events) {
  AnalyticChain chain = open_analytics(*setup, *this);
  chain.take_over(analytics, events);
  const SourceOptions& now = *setup->options;
  exchange(std::move(setup), std::move(chain));
  use(now);
  last_results.clear();
  keep_named(counts, now);
}

void Stream::count_on_from(const Counts& former) {
  SourceStats last;
  former.copy_to(last);
  if (last.lines.empty() && last.zones.empty()) return;
  counts.set_all(last);
  const SetupPtr now = setup();
  keep_named(counts, *now->options);
  exchange(now, open_analytics(*now, *this));
}

void Stream::let_go() {
  exchange(nullptr, {});
  last_results = {};
  memory.reset();
}

void Stream::exchange(SetupPtr setup, AnalyticChain chain) {
  {
    const std::lock_guard lock(mutex_);
    setup_.swap(setup);
    std::swap(analytics, chain);
  }
  chain = {};  // It may refer to the old setup's models.
}

SetupPtr Stream::setup() const {
  const std::lock_guard lock(mutex_);
  return setup_;
}

bool Stream::has_analytics() const {
  const std::lock_guard lock(mutex_);
  return !analytics.empty();
}

bool Stream::keeps(const std::string& model, const Detection& found, Size picture) const {
  const std::lock_guard lock(mutex_);
  return analytics.keeps(model, found, picture);
}

}  // namespace inferry::pipeline
