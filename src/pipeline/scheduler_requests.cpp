// The scheduler's books of requests. Whoever takes one off them, under the mutex, is the one to answer it.
#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "pipeline/scheduler.h"

namespace inferry::pipeline {
namespace {

void reply_to(ItemPtr item) {
  Result result = item->failure ? Result{} : std::move(item->results.at(0));
  std::exception_ptr failure = std::exchange(item->failure, nullptr);
  const OnReply on_reply = std::exchange(item->request->on_reply, {});
  item.reset();  // So the caller finds its input let go.
  try {
    on_reply(std::move(result), std::move(failure));
  } catch (const std::exception& error) {
    log::error("the callback for a request's reply has failed: {}", error.what());
  } catch (...) {  // The request must still be closed, or no stop could end the run.
    log::error("the callback for a request's reply has failed");
  }
}

}  // namespace

void Scheduler::submit(ItemPtr item) {
  Lock lock(mutex_);
  const bool is_open = takes_more() && !refuses_requests_;
  if (!is_open || requests_.waiting >= most_requests_) {
    const std::string cause =
        is_open ? fmt::format("{} requests are waiting, which is max_requests; send it again later",
                              most_requests_)
                : "the pipeline is ending, and takes no more requests";
    lock.unlock();
    item->failure = std::make_exception_ptr(Overloaded(cause));
    return reject(std::move(item), &RequestStats::overloaded);
  }
  ++requests_.received;
  ++requests_.waiting;
  ++open_requests_;
  item->arrived = Clock::now();
  if (item->request->deadline < next_expiry_) {
    next_expiry_ = item->request->deadline;
    expiry_.notify_all();
  }
  ModelQueue& model = models_[item->model];
  model.requests.push_back(std::move(item));
  lock.unlock();
  work_.notify_one();
}

void Scheduler::reject(ItemPtr item, std::int64_t RequestStats::*fate) {
  with_counters([&] {
    ++requests_.received;
    ++(requests_.*fate);
  });
  reply_to(std::move(item));
}

void Scheduler::refuse_requests() {
  const Lock lock(mutex_);
  refuses_requests_ = true;
}

Scheduler::ModelQueue* Scheduler::longest_asked() {
  const auto since = [](const ModelQueue& model) {
    return model.requests.empty() ? Clock::time_point::max() : model.requests.front()->arrived;
  };
  return requests_.waiting == 0 ? nullptr : &*std::ranges::min_element(models_, {}, since);
}

ItemPtr Scheduler::take_request(ModelQueue& model) {
  ItemPtr item = std::move(model.requests.front());
  model.requests.pop_front();
  --requests_.waiting;
  ++requests_.working;
  requests_.waited_seconds += seconds_since(item->arrived);
  requests_with_workers_.insert(item->request);
  return item;
}

/// False if it has been answered while its worker had it.
bool Scheduler::close_request(const Item& item) {
  if (requests_with_workers_.erase(item.request) == 0) return false;
  --requests_.working;
  ++(!item.failure ? requests_.processed : item.hopeless ? requests_.invalid : requests_.failed);
  return true;
}

Items Scheduler::take_waiting(const std::function<bool(const OpenRequest&)>& is_chosen,
                              std::int64_t RequestStats::*fate) {
  Items chosen;
  for (ModelQueue& model : models_) {
    for (ItemPtr& item : model.requests) {
      if (is_chosen(*item->request)) chosen.push_back(std::move(item));
    }
    std::erase(model.requests, nullptr);
  }
  requests_.waiting -= std::ssize(chosen);
  requests_.*fate += std::ssize(chosen);
  return chosen;
}

void Scheduler::answer(Items& items) {
  if (items.empty()) return;
  for (ItemPtr& item : items) reply_to(std::move(item));
  const Lock lock(mutex_);
  open_requests_ -= static_cast<int>(items.size());
  if (abandoned_) results_.notify_all();
  notify_if_done();
}

void Scheduler::withdraw(const OpenRequest& request) {
  Lock lock(mutex_);
  Items one =
      take_waiting([&](const OpenRequest& any) { return &any == &request; }, &RequestStats::withdrawn);
  lock.unlock();
  for (const ItemPtr& item : one) item->failure = std::make_exception_ptr(TooLate("it was withdrawn"));
  answer(one);
}

bool Scheduler::expire_requests(Clock::time_point until) {
  Lock lock(mutex_);
  for (const ModelQueue& model : models_) {
    for (const ItemPtr& item : model.requests) until = std::min(until, item->request->deadline);
  }
  next_expiry_ = until;
  if (!abandoned_) expiry_.wait_until(lock, until);
  if (abandoned_) return false;
  const auto is_late = [now = Clock::now()](const OpenRequest& request) { return request.deadline <= now; };
  Items late = take_waiting(is_late, &RequestStats::too_late);
  lock.unlock();
  for (const ItemPtr& item : late) {
    item->failure = std::make_exception_ptr(
        TooLate(fmt::format("no worker was free within {:g} s; send it again later, or raise the timeout",
                            item->request->timeout)));
  }
  answer(late);
  return true;
}

void Scheduler::fail_requests(const std::string& cause) {
  Lock lock(mutex_);
  Items open = take_waiting([](const OpenRequest&) { return true; }, &RequestStats::failed);
  for (const auto& request : std::exchange(requests_with_workers_, {}))
    open.push_back(make_item({.request = request}));
  requests_.failed += std::exchange(requests_.working, 0);
  lock.unlock();
  for (const ItemPtr& item : open) item->failure = std::make_exception_ptr(Error(cause));
  answer(open);
}

bool Scheduler::has_one_request_only() const {
  const Lock lock(mutex_);
  return active_.empty() && requests_.waiting == 0 && requests_.working == 1;
}

RequestStats Scheduler::request_counters() const {
  const Lock lock(mutex_);
  return requests_;
}

}  // namespace inferry::pipeline
