// The workers' side of the scheduler: from the queues into batches, and back into each stream's order.
#include <algorithm>
#include <utility>

#include "pipeline/scheduler.h"

namespace inferry::pipeline {

ItemPtr Scheduler::pop_numbered(StreamQueue& queue) {
  ItemPtr item = pop(queue);
  item->sequence = queue.taken++;
  item->model = queue.models[0];
  queue.waiting_since = Clock::time_point::max();
  if (queue.taken == queue.policy.max_items) refuse_locked(queue);
  return item;
}

void Scheduler::line_up(StreamQueue& queue) {
  if (queue.in_line) return;
  while (is_ready(queue) && queue.items.front()->unchanged && !queue.change_dropped) {
    if (undelivered_ >= most_undelivered_) {
      held_back_.insert(&queue);
      return;
    }
    queue.gap |= queue.items.front()->input.after_gap;
    reorder(pop_numbered(queue));
    results_.notify_one();
  }
  if (!is_ready(queue)) return;
  queue.in_line = true;
  queue.ticket = ++last_ticket_;
  models_[queue.models[0]].line.push_back(&queue);
}

/// The end of time, if there is nothing of the streams that a worker may take.
Clock::time_point Scheduler::batch_due(std::size_t model) const {
  const auto& [batch, line, passed_on, requests] = models_[model];
  if (!passed_on.empty()) return {};
  if (line.empty() || undelivered_ >= most_undelivered_) return Clock::time_point::max();
  std::size_t waiting = 0;
  auto oldest = Clock::time_point::max();
  for (const StreamQueue* queue : line) {
    waiting += (queue->policy.serial ? 1 : queue->items.size()) * queue->items.front()->places;
    if (waiting >= batch.size) return {};
    oldest = std::min({oldest, queue->items.front()->arrived, queue->waiting_since});
  }
  const auto may_add = [&](const StreamQueue* queue) {
    if (std::ranges::count(queue->models, model) == 0) return false;
    if (!queue->in_line || queue->models[0] != model) return !queue->closed || !queue->items.empty();
    return !queue->policy.serial && queue->policy.flow != Flow::live && !queue->closed;
  };
  return stopping_ || std::ranges::none_of(active_, may_add) ? Clock::time_point{} : oldest + batch.wait;
}

/// Null if the first in line has nothing after all.
ItemPtr Scheduler::take_from_line(ModelQueue& model) {
  StreamQueue& queue = *model.line.front();
  model.line.pop_front();
  queue.in_line = false;
  queue.waiting_since = Clock::time_point::max();
  const auto is_stale = [&](const Item& item) {
    return queue.policy.max_age != Clock::duration{} && item.error.empty() &&
           Clock::now() - item.arrived > queue.policy.max_age;
  };
  while (!queue.items.empty() && is_stale(*queue.items.front())) drop_front(queue);
  if (!is_ready(queue)) return nullptr;

  Item& first = *queue.items.front();
  first.unchanged = false;
  first.input.after_gap |= std::exchange(queue.gap, false);
  if (first.is_filtered) queue.change_dropped = false;
  ItemPtr item = pop_numbered(queue);
  undelivered_ += item->weight;
  ++queue.with_workers;
  line_up(queue);
  return item;
}

void Scheduler::fill(ModelQueue& model, Items& batch, bool request_first) {
  const bool has_room = undelivered_ < most_undelivered_;
  bool wants_request = request_first;
  for (std::size_t places = 0; places < model.batch.size; places += batch.back()->places) {
    ItemPtr item;
    while (!item) {
      const bool has_stream = !model.passed_on.empty() || (has_room && !model.line.empty());
      if (!has_stream && model.requests.empty()) return;
      if (!model.requests.empty() && (wants_request || !has_stream)) {
        item = take_request(model);
      } else if (model.passed_on.empty()) {
        item = take_from_line(model);
      } else {
        item = std::move(model.passed_on.front());
        model.passed_on.pop_front();
      }
    }
    wants_request = !item->request;
    batch.push_back(std::move(item));
  }
}

bool Scheduler::take(Items& batch) {
  Lock lock(mutex_);
  while (!abandoned_ && !is_done()) {
    const Clock::time_point now = Clock::now();
    auto earliest = Clock::time_point::max();
    ModelQueue* chosen = nullptr;
    for (std::size_t i = 0; i < models_.size(); ++i) {
      const Clock::time_point due = batch_due(i);
      earliest = std::min(earliest, due);
      if (due <= now && (chosen == nullptr || models_[i].ticket() < chosen->ticket())) chosen = &models_[i];
    }
    ModelQueue* const asked = is_turn_of_requests_ || chosen == nullptr ? longest_asked() : nullptr;
    if (asked == nullptr && earliest == Clock::time_point::max()) {
      work_.wait(lock);
    } else if (asked == nullptr && chosen == nullptr) {
      work_.wait_until(lock, earliest);
    } else if (fill(asked != nullptr ? *asked : *chosen, batch, asked != nullptr); !batch.empty()) {
      is_turn_of_requests_ = asked == nullptr;
      if (!std::ranges::all_of(models_, &ModelQueue::empty)) work_.notify_one();
      return true;
    }
  }
  return false;
}

void Scheduler::finish(Items& batch) {
  Items answered;
  bool has_frames = false;
  {
    const Lock lock(mutex_);
    for (ItemPtr& item : batch) {
      if (item->request) {
        if (close_request(*item)) answered.push_back(std::move(item));
      } else if (!abandoned_) {
        has_frames = true;
        pass_on(std::move(item));
      }
    }
    if (!held_back_.empty() && undelivered_ < most_undelivered_) free_workers();
  }
  if (has_frames) results_.notify_one();
  // Else the caller is about to `take`, and wakes others for what it leaves.
  if (has_frames && !answered.empty()) work_.notify_one();
  batch.clear();
  answer(answered);
}

/// To its next model, or to its place in the order.
void Scheduler::pass_on(ItemPtr item) {
  StreamQueue& queue = *item->queue;
  if (item->readable && !item->hung && ++item->step < queue.models.size()) {
    item->model = queue.models[item->step];
    ModelQueue& next = models_[item->model];
    next.passed_on.push_back(std::move(item));
    return;
  }
  --queue.with_workers;
  queue.gap |= queue.policy.serial && !item->error.empty();
  undelivered_ -= item->weight;
  item->weight = std::max(item->weight, weight_of(*item));  // A small input may have given a large map.
  reorder(std::move(item));
  line_up(queue);
}

void Scheduler::reorder(ItemPtr item) {
  StreamQueue& queue = *item->queue;
  queue.reorder_weight += item->weight;
  queue.reorder.emplace(item->sequence, std::move(item));
  while (auto entry = queue.reorder.extract(queue.released)) {
    Item& next = *entry.mapped();
    undelivered_ += next.weight;
    queue.reorder_weight -= next.weight;
    if (next.unchanged && queue.change_failed) {
      next.unchanged = false;
      if (queue.policy.serial) next.input.after_gap |= std::exchange(queue.gap, false);
      ++queue.with_workers;
      models_[next.model].passed_on.push_back(std::move(entry.mapped()));
      work_.notify_one();
      return;
    }
    if (next.is_filtered) queue.change_failed = !next.error.empty();
    deliverable_.push_back(std::move(entry.mapped()));
    ++queue.released;
  }
}

}  // namespace inferry::pipeline
