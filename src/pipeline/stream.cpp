#include "pipeline/stream.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.h"

namespace inferry::pipeline {
namespace {

/// In seconds. A shorter pause is only the time between two pictures, or the network's jitter.
constexpr double least_outage = 1;

QueuePolicy policy_for(const StreamPlan& plan, const std::vector<SlotPtr>& slots) {
  QueuePolicy policy{.flow = plan.flow};
  if (plan.queue > 0) policy.capacity = std::min<std::size_t>(plan.queue, 4096);
  policy.serial = std::ranges::any_of(slots, &ModelSlot::is_stateful);
  if (plan.flow == Flow::live) {
    policy.max_age = to_duration(plan.options.max_age);
    policy.max_items = plan.options.max_frames;
  }
  return policy;
}

double time_of(const Input& input) { return input.time.value_or(input.picture.time); }

/// Which of `fps` spans a second a time lies in. The first item of each is taken.
double sample_at(double time, double fps) {
  constexpr double rounding = 1e-3;  // Matroska and FLV keep times in milliseconds.
  return std::floor((time + rounding) * fps);
}

}  // namespace

Stream::Stream(StreamPlan planned)
    : StreamInfo(std::move(planned)),
      heartbeat(std::max(plan.options.gone_after, least_outage)),
      expected(std::ssize(plan.stills)),
      names_removed(plan.names.size()) {}

void Stream::connect(std::vector<SourceStats*> counters, bool paused) {
  counters_ = std::move(counters);
  QueuePolicy policy = policy_for(plan, setup()->slots);
  policy.paused = paused;
  if (policy.serial) memory = std::make_shared<Memory>();
  queue = context_->scheduler.add_queue(policy, plan.models).shared_from_this();
}

void Stream::remove() {
  removed = true;
  stop = true;
  if (plan.flow != Flow::lossless) context_->scheduler.refuse(*queue);
}

void Stream::sign(const Item& item, Result& result) const {
  result.source = source_of(item);
  result.frame = item.frame;
  if (!is_live()) return;
  const std::chrono::duration<double> since_1970 = std::chrono::system_clock::now().time_since_epoch();
  result.clock = since_1970.count() - seconds_since(item.arrived);
}

void Stream::read(SourceContext context) {
  context.on_recording = [this] {
    context_->scheduler.stop_dropping(*queue);
    found_recording = true;
  };
  context.decoding.is_needless = [this](double earlier, double later) {
    const double fps = options().fps;
    return fps > 0 && sample_at(earlier, fps) == sample_at(later, fps);
  };
  SourcePtr source;
  try {
    source = plan.open(plan, context);
    reached_end = read_items(*source);
  } catch (const std::exception& error) {
    if (!is_stopped()) {
      offer(make_item({.error = error.what()}));
      reached_end = true;
    }
  }
  close();
  context_->scheduler.wait_until_settled(*queue);
  source.reset();
  done = true;
  has_reader = false;
}

/// Returns whether it has read all that was wanted.
bool Stream::read_items(Source& source) {
  const std::int64_t most = plan.options.max_frames;
  expected = most > 0 && plan.options.fps == 0 ? std::min(source.expected(), most) : source.expected();
  std::optional<Clock::time_point> origin;
  double used = thread_seconds();
  while (wait_for_room()) {
    ItemPtr item = source.read();
    if (!item) return !is_stopped();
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
    if (is_stopped() && plan.flow != Flow::lossless) context_->scheduler.refuse(*queue);
    if (!offer(std::move(item))) break;
  }
  return reached_end;
}

bool Stream::is_sampled_out(const Item& item) {
  const double fps = options().fps;
  if (item.undecoded) return true;  // Even if a reload has just changed the rate.
  if (!(fps > 0) || item.still || !item.error.empty()) return false;
  const double sample = sample_at(time_of(item.input), fps);
  return std::exchange(last_sample_, sample) == sample;
}

void Stream::filter(Item& item) const {
  const Frame& picture = item.input.picture;
  const SetupPtr now = picture.empty() ? nullptr : setup();
  if (!now || now->filters.empty()) return;
  if (!item.still) {
    item.is_filtered = true;
    for (const FilterPtr& each : now->filters) item.unchanged |= !each->passes(picture, time_of(item.input));
  }
  if (item.unchanged) return;
  for (const SlotPtr& slot : now->slots)
    item.places = std::max(item.places, now->regions_of(picture, *slot).size());
}

bool Stream::offer(ItemPtr item) {
  if (names_removed[item->source] && !removed) return true;
  Scheduler& scheduler = context_->scheduler;
  item->counters = counters_[item->source];
  if (item->skipped > 0) scheduler.skip(*item->counters, item->skipped);
  if (is_sampled_out(*item)) {
    scheduler.skip(*item->counters, 1, true);
    // Fewer pictures are still a video, but sound with pieces missing is not the same sound.
    skipped_ |= (item->input.picture.empty() && !item->undecoded) || item->input.after_gap;
    return true;
  }
  item->input.after_gap |= std::exchange(skipped_, false);
  filter(*item);
  item->stream = std::static_pointer_cast<Stream>(shared_from_this());
  const bool takes_more = scheduler.push(*queue, std::move(item));
  // A live queue drops items, so there the scheduler counts results.
  reached_end = !is_live() && ++offered_ == plan.options.max_frames;
  return takes_more && !reached_end;
}

}  // namespace inferry::pipeline
