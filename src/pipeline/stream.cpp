#include "pipeline/stream.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "config/labels.h"
#include "core/error.h"

namespace inferry::pipeline {
namespace {

/// In seconds. A shorter pause is only the time between two pictures, or the network's jitter.
constexpr double least_outage = 1;

QueuePolicy policy_for(const StreamPlan& plan, const Models& models) {
  QueuePolicy policy{.flow = plan.flow};
  if (plan.queue > 0) policy.capacity = std::min<std::size_t>(plan.queue, 4096);
  policy.serial =
      std::ranges::any_of(plan.models, [&](std::size_t model) { return models[model].is_stateful(); });
  if (plan.flow == Flow::live) {
    policy.max_age = to_duration(plan.options.max_age);
    policy.max_items = plan.options.max_frames;
  }
  return policy;
}

/// The names of the classes that a detector may report; none if it has no names.
void add_labels(const Recipe& recipe, std::vector<std::string>& labels) {
  if (recipe.classes.empty()) std::ranges::copy(recipe.labels, std::back_inserter(labels));
  for (const std::string& name : recipe.classes) {
    for (const int number : classes_called(name, recipe.labels, recipe.labels.size()))
      labels.push_back(label_of(recipe.labels, number));
  }
}

double time_of(const Input& input) { return input.time.value_or(input.picture.time); }

}  // namespace

Stream::Stream(StreamPlan planned)
    : StreamInfo(std::move(planned)),
      heartbeat(std::max(plan.options.gone_after, least_outage)),
      expected(std::ssize(plan.stills)) {}

void Stream::prepare(Scheduler& scheduler, const Models& models, const Factories& factories,
                     const PipelineOptions& run) {
  scheduler_ = &scheduler;
  queue = &scheduler.add_queue(policy_for(plan, models), plan.models);
  if (queue->policy.serial) memory = std::make_shared<Memory>();
  for (const std::string& source : plan.names) counters_.push_back(&scheduler.add_counters(source));
  std::vector<Detector> detectors;
  std::vector<const Recipe*> recipes;
  for (const std::size_t model : plan.models) {
    const Recipe& recipe = *recipes.emplace_back(models[model].recipe);
    if (!finds_objects(recipe.task.value()) && recipe.task != TaskKind::custom) continue;
    detectors.push_back({models[model].name, &recipe, recipe.conf > models[model].least_conf});
    if (plan.options.events) add_labels(recipe, labels);
  }
  analytics = about(name(), [&] {
    return AnalyticChain(factories.analytics, {plan.options, detectors, this, &run});
  });
  for (const FilterFactory& factory : factories.filters) {
    if (FilterPtr filter = about(name(), [&] { return factory.open({plan.options, recipes}); }))
      filters.push_back(std::move(filter));
  }
}

void Stream::read(SourceContext context) {
  context.on_recording = [this] {
    scheduler_->stop_dropping(*queue);
    found_recording = true;
  };
  SourcePtr source;
  try {
    source = plan.open(plan, context);
    reached_end = read_items(*source, *context.stop);
  } catch (const std::exception& error) {
    if (!*context.stop) {
      offer(make_item({.error = error.what()}));
      reached_end = true;
    }
  }
  close();
  scheduler_->wait_until_settled(*queue);
  source.reset();
  done = true;
}

/// Returns whether it has read all that was wanted.
bool Stream::read_items(Source& source, const std::atomic<bool>& stop) {
  const std::int64_t most = plan.options.max_frames;
  expected = most > 0 && plan.options.fps == 0 ? std::min(source.expected(), most) : source.expected();
  std::optional<Clock::time_point> origin;
  double used = thread_seconds();
  while (wait_for_room()) {
    ItemPtr item = source.read();
    if (!item) return !stop;
    if (!item->input.picture.empty()) {  // It is a system call, which small inputs are spared.
      const double now = thread_seconds();
      item->read_seconds = now - std::exchange(used, now);
    }
    if (is_live() && source.is_recording()) {
      const Clock::duration offset = to_duration(time_of(item->input));
      if (!origin) origin = Clock::now() - offset;
      sleep_until(*origin + offset, stop);
    }
    // A stop cuts a file's stream short, so what came last may be half a frame.
    if (stop && plan.flow != Flow::lossless) scheduler_->refuse(*queue);
    if (!offer(std::move(item))) break;
  }
  return reached_end;
}

bool Stream::offer(ItemPtr item) {
  SourceStats& counters = *counters_[item->source];
  if (item->skipped > 0) scheduler_->skip(counters, item->skipped);
  if (plan.options.fps > 0 && !item->still && item->error.empty()) {
    constexpr double rounding = 1e-3;  // Matroska and FLV keep times in milliseconds.
    const double sample = std::floor((time_of(item->input) + rounding) * plan.options.fps);
    if (std::exchange(last_sample_, sample) == sample) {
      scheduler_->skip(counters);
      // Fewer pictures are still a video, but sound with pieces missing is not the same sound.
      skipped_ |= item->input.picture.empty() || item->input.after_gap;
      return true;
    }
  }
  item->input.after_gap |= std::exchange(skipped_, false);
  if (!item->still && !item->input.picture.empty()) {
    for (const FilterPtr& filter : filters)
      item->unchanged |= !filter->passes(item->input.picture, time_of(item->input));
  }
  item->counters = &counters;
  item->stream = this;
  const bool takes_more = scheduler_->push(*queue, std::move(item));
  // A live queue drops items, so there the scheduler counts results.
  reached_end = !is_live() && ++offered_ == plan.options.max_frames;
  return takes_more && !reached_end;
}

}  // namespace inferry::pipeline
