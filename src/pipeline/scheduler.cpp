// Whether a still frame may repeat a result is decided here, since only the scheduler knows what was dropped
// or has failed. If its frame was, the still one goes to the model after all.
#include "pipeline/scheduler.h"

#include <algorithm>
#include <utility>

#include "pipeline/outputs/result_bytes.h"

namespace inferry::pipeline {

int Scheduler::weight_of(const Item& item) {
  constexpr std::size_t bytes_a_weight = 16384;
  if (item.load || !item.input.picture.empty()) return picture_weight;
  std::size_t bytes = item.input.text ? item.input.text->size() : 0;
  for (const Tensor& tensor : item.input.tensors) bytes += tensor.byte_size();
  for (const Result& result : item.results) bytes += bytes_of_findings(result);
  return static_cast<int>(std::min<std::size_t>(1 + bytes / bytes_a_weight, picture_weight));
}

Scheduler::Scheduler(std::size_t workers, const std::vector<BatchPolicy>& models, int most_requests,
                     bool until_stopped)
    : most_undelivered_(
          static_cast<int>(2 * workers * std::ranges::max(models, {}, &BatchPolicy::size).size + 2) *
          picture_weight),
      most_requests_(most_requests),
      holds_(until_stopped ? 1 : 0) {
  for (const BatchPolicy& batch : models) models_.push_back({batch});
}

StreamQueue& Scheduler::add_queue(const QueuePolicy& policy, std::vector<std::size_t> models) {
  const Lock lock(mutex_);
  StreamQueue& queue = **queues_.insert(std::make_shared<StreamQueue>()).first;
  queue.policy = policy;
  queue.models = std::move(models);
  std::ranges::stable_sort(queue.models, std::greater{},
                           [&](std::size_t model) { return models_[model].batch.size; });
  queue.closed = stopping_;
  if (!stopping_) active_.insert(&queue);
  return queue;
}

void Scheduler::resume(StreamQueue& queue) {
  const Lock lock(mutex_);
  queue.policy.paused = false;
  line_up(queue);
  work_.notify_one();
}

void Scheduler::forget(StreamQueue& queue) {
  const Lock lock(mutex_);
  queues_.erase(queue.shared_from_this());
}

bool Scheduler::hold() {
  const Lock lock(mutex_);
  if (!takes_more()) return false;
  ++holds_;
  return true;
}

void Scheduler::let_go() {
  const Lock lock(mutex_);
  --holds_;
  notify_if_done();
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
  const auto ended = [&] { return stopping_ || queue.closed; };
  if (queue.policy.flow != Flow::live)
    queue.changed.wait(lock, [&] { return ended() || queue.queued_weight < capacity_of(queue); });
  return !ended();
}

bool Scheduler::push(StreamQueue& queue, ItemPtr item) {
  Items overtaken;
  const Lock lock(mutex_);
  if (!abandoned_) ++item->counters->read;
  if (queue.closed) {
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
    ++overtaken.emplace_back(pop_to_drop(queue))->counters->dropped;
    ++counted_;
    --queue.unsettled;
  }
  queue.queued_weight += item->weight;
  queue.items.push_back(std::move(item));
  ++queue.unsettled;
  line_up(queue);
  if (queue.in_line) work_.notify_one();
  return !stopping_;
}

void Scheduler::skip(SourceStats& counters, std::int64_t count, bool by_sampling) {
  const Lock lock(mutex_);
  if (abandoned_) return;
  counters.read += count;
  counters.dropped += count;
  if (by_sampling) counters.sampled += count;
  counted_ += count;
}

void Scheduler::count_failure(SourceStats& counters, const std::string& error) {
  const Lock lock(mutex_);
  ++counters.read;
  ++counters.failed;
  ++counted_;
  if (counters.error.empty()) counters.error = error;
}

void Scheduler::close(StreamQueue& queue) {
  const Lock lock(mutex_);
  if (std::exchange(queue.closed, true)) return;
  retire_if_done(queue);
  queue.changed.notify_all();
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

ItemPtr Scheduler::pop_to_drop(StreamQueue& queue) {
  ItemPtr item = pop(queue);
  queue.gap = true;
  queue.change_dropped |= item->is_filtered && !item->unchanged;
  return item;
}

void Scheduler::drop_front(StreamQueue& queue) {
  Item& item = *deliverable_.emplace_back(pop_to_drop(queue));
  item.dropped = true;
  undelivered_ += item.weight;
  results_.notify_one();
}

bool Scheduler::is_ready(const StreamQueue& queue) const {
  return !queue.items.empty() && !(queue.policy.serial && queue.with_workers > 0) && queue.deferred == 0 &&
         queue.reorder_weight < most_undelivered_ && !queue.policy.paused;
}

bool Scheduler::collect(Items& items, Clock::duration patience) {
  Lock lock(mutex_);
  results_.wait_for(lock, patience, [&] { return !deliverable_.empty() || is_done(); });
  items.swap(deliverable_);
  return !is_done();
}

void Scheduler::settle(Items& items) {
  // What they hold is let go first, so that a reader who wakes below finds all its inputs released.
  for (const ItemPtr& item : items) {
    item->input = {};
    item->results.clear();
  }
  {
    const Lock lock(mutex_);
    bool frees_workers = undelivered_ >= most_undelivered_ || !held_back_.empty();
    for (const ItemPtr& item : items) {
      SourceStats& counters = *item->counters;
      ++(item->dropped ? counters.dropped : item->error.empty() ? counters.processed : counters.failed);
      if (item->unchanged && !item->dropped && item->error.empty()) ++counters.still;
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
    if (frees_workers) free_workers();
  }
  items.clear();
}

void Scheduler::defer(Item& item) {
  const Lock lock(mutex_);
  item.deferred = true;
  ++item.queue->deferred;
  undelivered_ -= item.weight;
  free_workers();
}

void Scheduler::free_workers() {
  for (StreamQueue* queue : std::exchange(held_back_, {})) line_up(*queue);
  work_.notify_all();
}

bool Scheduler::is_closed(const StreamQueue& queue) const {
  const Lock lock(mutex_);
  return queue.closed;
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
  held_back_.erase(&queue);
  queue.changed.notify_all();
  notify_if_done();
}

void Scheduler::notify_if_done() {
  if (!is_done()) return;
  work_.notify_all();
  results_.notify_all();
}

void Scheduler::refuse_locked(StreamQueue& queue) {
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
  for (const auto& queue : queues_) {
    if (queue->policy.flow != Flow::lossless) refuse_locked(*queue);
    queue->changed.notify_all();
  }
  work_.notify_all();
}

void Scheduler::abandon() {
  Items left;
  Lock lock(mutex_);
  abandoned_ = stopping_ = true;
  for (const auto& queue : queues_) {
    refuse_locked(*queue);
    for (auto& [sequence, item] : queue->reorder) deliverable_.push_back(std::move(item));
    queue->reorder.clear();
  }
  for (ModelQueue& model : models_)
    std::ranges::move(std::exchange(model.passed_on, {}), std::back_inserter(deliverable_));
  left.swap(deliverable_);
  for (SourceStats& counters : counters_)
    counters.dropped = counters.read - counters.processed - counters.failed;
  work_.notify_all();
  expiry_.notify_all();
  lock.unlock();
  fail_requests("the pipeline has ended before the request was done; send it again");
  // A reply that is under way may use a sink, which is about to go.
  lock.lock();
  results_.wait_for(lock, std::chrono::seconds(1), [&] { return open_requests_ == 0; });
}

}  // namespace inferry::pipeline
