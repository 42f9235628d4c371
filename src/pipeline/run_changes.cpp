// Changes to a running pipeline. All that can be wrong is found out before anything is touched.
#include <algorithm>
#include <utility>

#include "core/log.h"
#include "pipeline/run.h"

namespace inferry::pipeline {
namespace {

/// By stream, which of its names go.
using Removals = std::map<const Stream*, std::vector<std::size_t>>;

Removals removals_of(const Changes& changes, const std::vector<StreamPtr>& running) {
  if (changes.removed.empty() && !changes.removed_name) return {};
  std::set<std::size_t> numbers = changes.removed;
  // The name of a folder's pictures stands for its videos too.
  for (const StreamPtr& stream : running) {
    for (std::size_t i = 0; !stream->plan.stills.empty() && i < stream->plan.names.size(); ++i) {
      if (stream->plan.names[i] == changes.removed_name) numbers.insert(stream->plan.requests[i]);
    }
  }
  Removals removals;
  for (const StreamPtr& stream : running) {
    const StreamPlan& plan = stream->plan;
    for (std::size_t i = 0; i < plan.names.size(); ++i) {
      const bool is_named = plan.stills.empty() &&
                            (plan.names[i] == changes.removed_name || plan.given == changes.removed_name);
      if (!stream->names_removed[i] && (is_named || numbers.contains(plan.requests[i])))
        removals[stream.get()].push_back(i);
    }
  }
  return removals;
}

bool is_removed_whole(const Stream& stream, const Removals& removals) {
  const auto going = removals.find(&stream);
  if (going == removals.end()) return stream.removed;
  const auto is_gone = [](const std::atomic<bool>& name) { return name.load(); };
  return std::ssize(going->second) + std::ranges::count_if(stream.names_removed, is_gone) ==
         std::ssize(stream.names_removed);
}

/// Null if the changes do not concern it.
SetupPtr proposal_for(Stream& stream, const Changes& changes, const std::vector<SlotPtr>& models) {
  const StreamPlan& plan = stream.plan;
  const auto is_tuned = [&](std::size_t number) { return changes.tuned.contains(number); };
  const SourceOptions* wanted = nullptr;
  if (plan.stills.empty() && is_tuned(plan.requests[0])) wanted = &changes.tuned.at(plan.requests[0]);
  if (const auto number = std::ranges::find_if(plan.requests, is_tuned);
      wanted == nullptr && number != plan.requests.end()) {
    log::warning("{}: pictures that are being read keep their options; restart the run to read them again",
                 plan.names[number - plan.requests.begin()]);
  }
  const auto is_replaced = [&](std::size_t model) { return changes.models.contains(model); };
  return wanted != nullptr || std::ranges::any_of(plan.models, is_replaced) ? stream.propose(wanted, models)
                                                                            : nullptr;
}

}  // namespace

std::optional<Changed> Run::change(Changes changes) {
  const std::lock_guard lock(changes_mutex_);
  // Else the run could end between the last source's leaving and the next one's joining.
  if (*stop_ || !scheduler_->hold()) return std::nullopt;
  const std::unique_ptr<Scheduler, void (*)(Scheduler*)> held(&*scheduler_,
                                                              [](Scheduler* it) { it->let_go(); });

  std::vector<SlotPtr> models = forms_->all();
  for (const auto& [place, model] : changes.models) {
    const auto slot = std::make_shared<ModelSlot>(*models.at(place));
    slot->model = model;
    compile(*slot, budget_.concurrency);
    models[place] = slot;
  }

  const std::vector<StreamPtr> running = roster_->running();
  const Removals removals = removals_of(changes, running);
  const auto is_leaving = [&](const Stream& stream) {
    return is_removed_whole(stream, removals) || scheduler_->is_closed(*stream.queue);
  };
  Inbox news;
  StreamPlanner planner = *planner_;
  planner.join_run();
  for (const StreamPtr& stream : running) {
    if (!is_leaving(*stream)) planner.run_beside(stream->plan);
    if (is_removed_whole(*stream, removals)) continue;
    if (SetupPtr setup = proposal_for(*stream, changes, models))
      news.retuned.emplace_back(stream, std::move(setup));
  }
  Changed changed{planner.sources_so_far(), plan_streams(planner, changes.added), !removals.empty()};
  news.joined = roster_->seat(changed.added, is_leaving);
  std::vector<StreamPtr> entering;
  for (const Joiner& joiner : news.joined) {
    joiner.stream->prepare(*stream_context_, models);
    (joiner.predecessor ? news.dismissed : entering)
        .push_back(joiner.predecessor ? joiner.predecessor : joiner.stream);
  }
  for (const StreamPtr& stream : changed.added) sinks_->guard_inputs(stream->plan);
  if (!delivery_->add(entering)) return std::nullopt;

  // From here on, nothing is refused.
  planner_.emplace(std::move(planner));
  for (const auto& [place, model] : changes.models) forms_->replace(place, models[place]);
  if (std::ranges::any_of(changed.added, &Stream::is_live)) liveness_->make_live();
  roster_->add(news.joined);
  for (const auto& [stream, setup] : news.retuned) stream->proposed = setup;
  for (const StreamPtr& stream : running) {
    if (!removals.contains(stream.get())) continue;
    if (is_removed_whole(*stream, removals)) {
      stream->remove();
      news.dismissed.push_back(stream);
    }
    for (const std::size_t name : removals.at(stream.get())) stream->names_removed[name] = true;
  }
  post(std::move(news));
  return changed;
}

void Run::post(Inbox news) {
  for (const StreamPtr& stream : news.dismissed) stream->stop = true;
  const std::lock_guard lock(inbox_mutex_);
  std::ranges::move(news.joined, std::back_inserter(inbox_.joined));
  std::ranges::move(news.retuned, std::back_inserter(inbox_.retuned));
  std::ranges::move(news.dismissed, std::back_inserter(inbox_.dismissed));
}

}  // namespace inferry::pipeline
