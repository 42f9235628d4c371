#include "pipeline/threads/worker_pool.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/log.h"
#include "runtime/network.h"

namespace inferry::pipeline {
namespace {

using namespace std::chrono_literals;

constexpr double usual_timeout = 20;
constexpr std::size_t most_hangs = 3;
constexpr auto hang_memory = 10min;
constexpr std::size_t most_stuck_for_each_worker = 8;  // Each holds its buffers for good.

}  // namespace

WorkerPool::WorkerPool(Scheduler& scheduler, MakeWorker make_worker, double timeout)
    : scheduler_(scheduler), make_worker_(std::move(make_worker)), timeout_(timeout) {}

WorkerPool::Slot WorkerPool::spawn(unsigned index) {
  const auto ready = std::make_shared<std::promise<void>>();
  const auto activity = std::make_shared<WorkerActivity>();
  return {index, activity, ready->get_future(), RunThread(run_.lock(), [this, ready, activity, index] {
            std::unique_ptr<Worker> worker;
            try {
              worker = make_worker_(index);
            } catch (const std::exception&) {
              return ready->set_exception(std::current_exception());
            }
            const bool is_wanted = activity->end();
            ready->set_value();
            if (is_wanted) worker->work(scheduler_, *activity);
          })};
}

void WorkerPool::start(const std::shared_ptr<void>& run, int count) {
  run_ = run;
  for (int index = 0; index < count; ++index) working_.push_back(spawn(index));
  for (Slot& slot : working_) slot.ready.get();
}

/// The shortest of the latest batches counts, so that a slow model raises it and a single hang does not.
/// A worker's set-up warms up every model, so there they add up.
double WorkerPool::limit(const WorkerActivity::State& state) const {
  if (timeout_ > 0) return timeout_;
  double usual = 0;
  for (const auto& [model, latest] : durations_) {
    if (!latest.empty() && (state.job == 0 || model == state.model)) usual += std::ranges::min(latest);
  }
  return std::max(usual_timeout, 3 * usual);
}

WorkerActivity::State WorkerPool::poll(Slot& slot) {
  constexpr std::size_t remembered = 3;
  WorkerActivity::State state = slot.activity->poll();
  for (std::size_t model = 0; model < state.finished.size(); ++model) {
    std::deque<double>& latest = durations_[model];
    if (state.finished[model] > 0) latest.push_back(state.finished[model]);
    if (latest.size() > remembered) latest.pop_front();
  }
  return state;
}

void WorkerPool::forget_returned() {
  given_up_.remove_if([&](Slot& slot) {
    if (!slot.thread.has_ended_by(Clock::now())) return false;
    slot.thread.thread.join();
    poll(slot);
    return true;
  });
}

void WorkerPool::fail_items(Items& items, double seconds) {
  const std::string cause = fmt::format(
      "its worker has not returned for {:.0f} s, and is replaced; check the plugins and the runtime, or "
      "raise --worker-timeout",
      std::ceil(seconds));
  if (items.empty()) log::error("a new worker's set-up has not returned; check the plugins and the runtime");
  for (const ItemPtr& item : items) {
    item->error = cause;
    if (item->request) {
      log::error("a request: {}", cause);
      item->failure = std::make_exception_ptr(Error(cause));
    } else if (item->stream->memory) {
      item->stream->memory =
          std::make_shared<Stream::Memory>(Stream::Memory{.lost_before = item->sequence + 1});
    }
  }
  scheduler_.finish(items);
}

/// A caller can ask for what takes long, and must not end the run so. Threads that are stuck still add up.
void WorkerPool::count_hang(double seconds, bool may_be_callers_doing) {
  ++hung_;
  const Clock::time_point now = Clock::now();
  std::erase_if(hangs_, [&](Clock::time_point moment) { return now - moment > hang_memory; });
  if (!may_be_callers_doing && (hangs_.empty() || seconds_since(hangs_.back()) > seconds / 2))
    hangs_.push_back(now);
  if (hangs_.size() < most_hangs && given_up_.size() < most_stuck_for_each_worker * (working_.size() + 1))
    return;
  fail(
      "workers keep hanging ({} so far), so the run ends; check the plugins and the runtime, or raise "
      "--worker-timeout",
      hung_.load());
}

void WorkerPool::supervise(bool is_live) {
  // A process that was suspended has not hung.
  const double elapsed = std::min(seconds_since(std::exchange(last_round_, Clock::now())), 3.0);
  const double step = runtime::is_compiling() ? 0 : elapsed;
  forget_returned();
  for (auto next = working_.begin(); next != working_.end();) {
    const auto slot = next++;
    if (slot->ready.valid() && slot->ready.wait_for(0s) == std::future_status::ready)
      about("a hung worker cannot be replaced", [&] { slot->ready.get(); });
    const WorkerActivity::State state = poll(*slot);
    const bool is_same = std::exchange(slot->job, state.job) == state.job;
    slot->busy_seconds = is_same && state.is_busy ? slot->busy_seconds + step : 0;

    const double seconds = limit(state);
    if (!is_live && timeout_ == 0 && !state.has_requests) {
      if (slot->busy_seconds < seconds || state.streams.empty() || std::exchange(slot->was_reported, true))
        continue;
      log::warning("{}: one input has taken {:.0f} s so far; --worker-timeout gives up on such inputs",
                   state.streams[0]->name(), seconds);
      continue;
    }
    if (slot->busy_seconds < seconds / 2) continue;
    for (const auto& stream : state.streams) stream->stalled = true;
    if (slot->busy_seconds < seconds) continue;
    std::optional<Items> items = slot->activity->give_up(state.job);
    if (!items) continue;
    fail_items(*items, seconds);
    given_up_.splice(given_up_.end(), working_, slot);
    count_hang(seconds, state.has_requests);
    working_.push_front(spawn(slot->index));
  }
}

int WorkerPool::end(Clock::time_point deadline) {
  int left = 0;
  for (std::list<Slot>* slots : {&working_, &given_up_}) {
    for (Slot& slot : *slots) {
      if (slot.thread.end_by(slots == &working_ ? deadline : Clock::now())) continue;
      if (slots == &working_) log::warning("a worker does not return, and is left behind");
      ++left;
    }
    slots->clear();
  }
  return left;
}

}  // namespace inferry::pipeline
