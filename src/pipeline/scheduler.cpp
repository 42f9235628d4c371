#include "pipeline/scheduler.h"

#include <algorithm>
#include <utility>

#include "pipeline/outputs/result_bytes.h"

namespace inferry::pipeline {
namespace {

// Queues are bounded by weight: pictures are few, to save memory, and small inputs many, to save wake-ups.
constexpr int picture_weight = 64;
constexpr std::size_t bytes_a_weight = 16384;

int weight_of(const Item& item) {
  if (item.load || !item.input.picture.empty()) return picture_weight;
  std::size_t bytes = item.input.text ? item.input.text->size() : 0;
  for (const Tensor& tensor : item.input.tensors) bytes += tensor.byte_size();
  for (const Result& result : item.results) bytes += bytes_of_findings(result);
  return static_cast<int>(std::min<std::size_t>(1 + bytes / bytes_a_weight, picture_weight));
}

}  // namespace

Scheduler::Scheduler(std::size_t workers, const std::vector<BatchPolicy>& models)
    : most_undelivered_(
          static_cast<int>(2 * workers * std::ranges::max(models, {}, &BatchPolicy::size).size + 2) *
          picture_weight) {
  for (const BatchPolicy& batch : models) models_.push_back({batch});
}

StreamQueue& Scheduler::add_queue(const QueuePolicy& policy, std::vector<std::size_t> models) {
  const Lock lock(mutex_);
  StreamQueue& queue = queues_.emplace_back();
  queue.policy = policy;
  queue.models = std::move(models);
  std::ranges::stable_sort(queue.models, std::greater{},
                           [&](std::size_t model) { return models_[model].batch.size; });
  active_.insert(&queue);
  return queue;
}

SourceStats& Scheduler::add_counters(std::string source) {
  const Lock lock(mutex_);
  return counters_.emplace_back(SourceStats{std::move(source)});
}

std::vector<SourceStats> Scheduler::counters() const {
  const Lock lock(mutex_);
  return {counters_.begin(), counters_.end()};
}

std::int64_t Scheduler::counted() const {
  const Lock lock(mutex_);
  return counted_;
}

int Scheduler::capacity_of(const StreamQueue& queue) const {
  if (queue.policy.flow == Flow::live) return picture_weight;
  return static_cast<int>(std::max(queue.policy.capacity, models_[queue.models[0]].batch.size)) *
         picture_weight;
}

bool Scheduler::wait_for_room(StreamQueue& queue) {
  Lock lock(mutex_);
  const auto ended = [&] { return stopping_ || queue.refusing; };
  if (queue.policy.flow != Flow::live)
    queue.changed.wait(lock, [&] { return ended() || queue.queued_weight < capacity_of(queue); });
  return !ended();
}

bool Scheduler::push(StreamQueue& queue, ItemPtr item) {
  Items overtaken;
  const Lock lock(mutex_);
  if (!abandoned_) ++item->counters->read;
  if (queue.refusing) {
    if (!abandoned_) ++item->counters->dropped;
    ++counted_;
    overtaken.push_back(std::move(item));
    return false;
  }
  item->queue = &queue;
  item->weight = weight_of(*item);
  if (item->arrived == Clock::time_point{}) item->arrived = Clock::now();
  // A source's last words must not push out its last picture.
  while (queue.policy.flow == Flow::live && item->error.empty() &&
         queue.queued_weight + item->weight > capacity_of(queue)) {
    // The newest takes over the wait for a batch, or a fast camera could put it off for ever.
    queue.waiting_since = std::min(queue.waiting_since, queue.items.front()->arrived);
    ++overtaken.emplace_back(pop(queue))->counters->dropped;
    ++counted_;
    --queue.unsettled;
    queue.gap = true;
  }
  queue.queued_weight += item->weight;
  queue.items.push_back(std::move(item));
  ++queue.unsettled;
  line_up(queue);
  if (queue.in_line) work_.notify_one();
  return !stopping_;
}

void Scheduler::skip(SourceStats& counters, std::int64_t count) {
  const Lock lock(mutex_);
  if (abandoned_) return;
  counters.read += count;
  counters.dropped += count;
  counted_ += count;
}

void Scheduler::close(StreamQueue& queue) {
  const Lock lock(mutex_);
  if (std::exchange(queue.closed, true)) return;
  retire_if_done(queue);
  work_.notify_all();  // A batch may have been waiting for this queue.
}

void Scheduler::stop_dropping(StreamQueue& queue) {
  const Lock lock(mutex_);
  queue.policy = {.capacity = queue.policy.capacity, .serial = queue.policy.serial};
}

void Scheduler::wait_until_settled(StreamQueue& queue) {
  Lock lock(mutex_);
  queue.changed.wait(lock, [&] { return queue.unsettled == 0 || abandoned_; });
}

ItemPtr Scheduler::pop(StreamQueue& queue) {
  ItemPtr item = std::move(queue.items.front());
  queue.items.pop_front();
  queue.queued_weight -= item->weight;
  // The reader is woken when there is room for a picture, and so not for every small item.
  if (queue.queued_weight <= capacity_of(queue) - picture_weight) queue.changed.notify_all();
  return item;
}

void Scheduler::drop_front(StreamQueue& queue) {
  Item& item = *deliverable_.emplace_back(pop(queue));
  item.dropped = true;
  undelivered_ += item.weight;
  queue.gap = true;
  results_.notify_one();
}

bool Scheduler::is_ready(const StreamQueue& queue) const {
  return !queue.items.empty() && !(queue.policy.serial && queue.with_workers > 0) && queue.deferred == 0 &&
         queue.reorder_weight < most_undelivered_;
}

void Scheduler::line_up(StreamQueue& queue) {
  if (queue.in_line || !is_ready(queue)) return;
  queue.in_line = true;
  queue.ticket = ++last_ticket_;
  models_[queue.models[0]].line.push_back(&queue);
}

/// The end of time, if there is nothing that a worker may take.
Clock::time_point Scheduler::batch_due(std::size_t model) const {
  const auto& [batch, line, passed_on] = models_[model];
  if (!passed_on.empty()) return {};
  if (line.empty() || undelivered_ >= most_undelivered_) return Clock::time_point::max();
  std::size_t waiting = 0;
  auto oldest = Clock::time_point::max();
  for (const StreamQueue* queue : line) {
    waiting += queue->policy.serial ? 1 : queue->items.size();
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

void Scheduler::fill(ModelQueue& model, Items& batch) {
  for (; batch.size() < model.batch.size && !model.passed_on.empty(); model.passed_on.pop_front())
    batch.push_back(std::move(model.passed_on.front()));
  if (undelivered_ >= most_undelivered_) return;
  while (batch.size() < model.batch.size && !model.line.empty()) {
    StreamQueue& queue = *model.line.front();
    model.line.pop_front();
    queue.in_line = false;
    queue.waiting_since = Clock::time_point::max();
    const auto is_stale = [&](const Item& item) {
      return queue.policy.max_age != Clock::duration{} && item.error.empty() &&
             Clock::now() - item.arrived > queue.policy.max_age;
    };
    while (!queue.items.empty() && is_stale(*queue.items.front())) drop_front(queue);
    if (!is_ready(queue)) continue;

    Item& item = *batch.emplace_back(pop(queue));
    item.sequence = queue.taken++;
    item.model = queue.models[0];
    item.input.after_gap |= std::exchange(queue.gap, false);
    undelivered_ += item.weight;
    ++queue.with_workers;
    if (queue.taken == queue.policy.max_items) refuse_locked(queue);
    line_up(queue);
  }
}

bool Scheduler::take(Items& batch) {
  Lock lock(mutex_);
  while (!abandoned_ && !active_.empty()) {
    const Clock::time_point now = Clock::now();
    auto earliest = Clock::time_point::max();
    ModelQueue* chosen = nullptr;
    for (std::size_t i = 0; i < models_.size(); ++i) {
      const Clock::time_point due = batch_due(i);
      earliest = std::min(earliest, due);
      if (due <= now && (chosen == nullptr || models_[i].ticket() < chosen->ticket())) chosen = &models_[i];
    }
    if (earliest == Clock::time_point::max()) {
      work_.wait(lock);
    } else if (chosen == nullptr) {
      work_.wait_until(lock, earliest);
    } else if (fill(*chosen, batch); !batch.empty()) {
      if (!std::ranges::all_of(models_, &ModelQueue::empty)) work_.notify_one();
      return true;
    }
  }
  return false;
}

void Scheduler::finish(Items& batch) {
  {
    const Lock lock(mutex_);
    for (ItemPtr& item : batch) {
      if (abandoned_) break;
      const std::vector<std::size_t>& models = item->queue->models;
      if (item->readable && !item->hung && ++item->step < models.size()) {
        // The caller is about to `take`, and wakes others for what it leaves.
        item->model = models[item->step];
        models_[item->model].passed_on.push_back(std::move(item));
      } else {
        reorder(std::move(item));
      }
    }
  }
  results_.notify_one();
  batch.clear();
}

void Scheduler::reorder(ItemPtr item) {
  StreamQueue& queue = *item->queue;
  --queue.with_workers;
  queue.gap |= queue.policy.serial && !item->error.empty();
  undelivered_ -= item->weight;
  item->weight = std::max(item->weight, weight_of(*item));  // A small input may have given a large map.
  queue.reorder_weight += item->weight;
  queue.reorder.emplace(item->sequence, std::move(item));
  for (auto next = queue.reorder.begin(); next != queue.reorder.end() && next->first == queue.released;
       ++queue.released) {
    undelivered_ += next->second->weight;
    queue.reorder_weight -= next->second->weight;
    deliverable_.push_back(std::move(next->second));
    next = queue.reorder.erase(next);
  }
  line_up(queue);
}

bool Scheduler::collect(Items& items, Clock::duration patience) {
  Lock lock(mutex_);
  results_.wait_for(lock, patience, [&] { return !deliverable_.empty() || active_.empty(); });
  items.swap(deliverable_);
  return !active_.empty();
}

void Scheduler::settle(Items& items) {
  // What they hold is let go first, so that a reader who wakes below finds all its inputs released.
  for (const ItemPtr& item : items) {
    item->input = {};
    item->results.clear();
  }
  {
    const Lock lock(mutex_);
    bool frees_workers = undelivered_ >= most_undelivered_;
    for (const ItemPtr& item : items) {
      SourceStats& counters = *item->counters;
      ++(item->dropped ? counters.dropped : item->error.empty() ? counters.processed : counters.failed);
      if (counters.error.empty() && !item->dropped) counters.error = item->error;
      if (!item->deferred) {
        undelivered_ -= item->weight;
      } else if (--item->queue->deferred == 0) {
        line_up(*item->queue);
        frees_workers = true;
      }
      --item->queue->unsettled;
      retire_if_done(*item->queue);
    }
    counted_ += std::ssize(items);
    if (frees_workers) work_.notify_all();
  }
  items.clear();
}

void Scheduler::defer(Item& item) {
  const Lock lock(mutex_);
  item.deferred = true;
  ++item.queue->deferred;
  undelivered_ -= item.weight;
  work_.notify_one();
}

bool Scheduler::is_retired(const StreamQueue& queue) const {
  const Lock lock(mutex_);
  return queue.closed && queue.unsettled == 0;
}

bool Scheduler::is_idle(const StreamQueue& queue) const {
  const Lock lock(mutex_);
  return queue.unsettled == 0;
}

void Scheduler::retire_if_done(StreamQueue& queue) {
  if (!queue.closed || queue.unsettled > 0) return;
  active_.erase(&queue);
  queue.changed.notify_all();
  if (!active_.empty()) return;
  work_.notify_all();
  results_.notify_all();
}

void Scheduler::refuse_locked(StreamQueue& queue) {
  queue.refusing = true;
  while (!queue.items.empty()) drop_front(queue);
  if (std::exchange(queue.in_line, false)) std::erase(models_[queue.models[0]].line, &queue);
  queue.changed.notify_all();
  // The run need not wait for a reader who has nothing more to give.
  if (std::exchange(queue.closed, true)) return;
  retire_if_done(queue);
}

void Scheduler::refuse(StreamQueue& queue) {
  const Lock lock(mutex_);
  refuse_locked(queue);
}

void Scheduler::stop() {
  const Lock lock(mutex_);
  stopping_ = true;
  for (StreamQueue& queue : queues_) {
    if (queue.policy.flow != Flow::lossless) refuse_locked(queue);
    queue.changed.notify_all();
  }
  work_.notify_all();
}

void Scheduler::abandon() {
  Items left;
  const Lock lock(mutex_);
  abandoned_ = stopping_ = true;
  for (StreamQueue& queue : queues_) {
    refuse_locked(queue);
    for (auto& [sequence, item] : queue.reorder) deliverable_.push_back(std::move(item));
    queue.reorder.clear();
  }
  for (ModelQueue& model : models_)
    std::ranges::move(std::exchange(model.passed_on, {}), std::back_inserter(deliverable_));
  left.swap(deliverable_);
  for (SourceStats& counters : counters_)
    counters.dropped = counters.read - counters.processed - counters.failed;
  work_.notify_all();
}

}  // namespace inferry::pipeline
