#include "pipeline/threads/worker_activity.h"

namespace inferry::pipeline {

void WorkerActivity::begin(const Items& batch) {
  const std::lock_guard lock(mutex_);
  ++state_.job;
  state_.is_busy = true;
  state_.model = batch[0]->model;
  state_.finished.resize(std::max(state_.finished.size(), state_.model + 1));
  begun_ = Clock::now();
  for (const ItemPtr& item : batch) {
    stand_ins_.push_back({.file = item->file,
                          .frame = item->frame,
                          .still = item->still,
                          .arrived = item->arrived,
                          .counters = item->counters,
                          .stream = item->stream,
                          .is_filtered = item->is_filtered,
                          .request = item->request,
                          .queue = item->queue,
                          .sequence = item->sequence,
                          .weight = item->weight,
                          .hung = true});
  }
}

bool WorkerActivity::end() {
  const std::lock_guard lock(mutex_);
  state_.is_busy = false;
  if (state_.job > 0) state_.finished[state_.model] = seconds_since(begun_);
  stand_ins_.clear();
  return !is_given_up_;
}

WorkerActivity::State WorkerActivity::poll() {
  const std::lock_guard lock(mutex_);
  State state = state_;
  std::ranges::fill(state_.finished, 0);
  for (const Item& item : stand_ins_) {
    if (item.stream) state.streams.push_back(item.stream);
    state.has_requests |= item.request != nullptr;
  }
  return state;
}

std::optional<Items> WorkerActivity::give_up(std::uint64_t job) {
  const std::lock_guard lock(mutex_);
  if (!state_.is_busy || state_.job != job) return std::nullopt;
  is_given_up_ = true;
  Items items;
  for (Item& item : stand_ins_) items.push_back(make_item(std::move(item)));
  stand_ins_.clear();
  return items;
}

}  // namespace inferry::pipeline
