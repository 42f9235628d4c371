#include "pipeline/run.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "core/stragglers.h"
#include "pipeline/worker.h"

namespace inferry::pipeline {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_interval = 20ms;
constexpr auto progress_interval = 100ms;
// After a stop. With the next, it leaves time to close videos within 2 s.
constexpr auto drain_time = 1100ms;
constexpr auto join_time = 200ms;
constexpr auto hasty_farewell = 300ms;  // For network sinks to send what they hold.
constexpr auto farewell = 5s;
constexpr auto patience_at_exit = 5s;

/// Each holds a thread and a decoder. Live sources cannot wait for their turn, so they do not count.
constexpr std::size_t most_open_files = 64;

media::Decoding decoding_for(Route& route, CpuGate* gate) {
  // Files are many at once, and devices take few. So they go to hardware only if that is named.
  const std::string& wanted = route.plan.options.decoder;
  return {.gate = gate,
          .decoder = wanted == "auto" && !route.plan.is_camera ? "software" : wanted,
          .on_choice = std::bind_front(&Link::note_decoder, &route.link)};
}

}  // namespace

Run::Run(RunRequest request)
    : stages_(std::move(request.stages)),
      stop_(request.stop),

      batch_(std::max(request.options.batch, 1)) {
  if (stages_.empty()) fail_usage("the pipeline has no model; add one");
  std::vector<LanePlan> lanes = plan_lanes(request.sources, stages_);
  outlets_.emplace(std::move(request.sinks), stages_, lanes, request.options);
  budget_ = plan_budget(request.options, stages_, lanes);
  if (budget_.needs_gate) gate_.emplace(budget_.cores);

  for (const LanePlan& lane : lanes) {
    for (const std::size_t stage : lane.stages)
      stages_[stage].least_conf = std::min(stages_[stage].least_conf, least_score(lane.options));
  }
  std::int64_t batch = 1;
  std::vector<const Recipe*> recipes;
  for (const Stage& stage : stages_) {
    const tasks::Plan& plan = stage.deployment().plan(budget_.concurrency);
    views_.push_back(plan.view);
    recipes.push_back(&plan.recipe);
    batch = std::max<std::int64_t>(batch, plan.batch == dynamic ? batch_ : plan.batch);
    if (request.options.batch > 0 && plan.batch != dynamic && plan.batch != request.options.batch) {
      log::warning("the model's batch is fixed at {}, so --batch {} has no effect", plan.batch,
                   request.options.batch);
    }
  }
  log::debug("{} workers with {} threads each, and batches of {}", budget_.concurrency.workers,
             budget_.concurrency.threads, batch);
  scheduler_.emplace(budget_.concurrency.workers,
                     BatchPolicy{static_cast<std::size_t>(batch), to_duration(request.options.batch_wait)});
  for (LanePlan& lane : lanes)
    routes_.emplace_back(std::move(lane), stages_, *scheduler_).prepare_watch(stages_, recipes);
}

std::vector<Route*> Run::feeds() {
  std::vector<Route*> found;
  for (Route& route : routes_) {
    if (route.is_feed()) found.push_back(&route);
  }
  return found;
}

Run::Thread Run::spawn(std::function<void()> body) {
  std::packaged_task<void()> task([run = shared_from_this(), body = std::move(body)]() mutable {
    const auto alive = std::move(run);  // Its last holder unloads the models, and only then counts as ended.
    body();
  });
  std::future<void> ended = task.get_future();
  return {std::thread(std::move(task)), std::move(ended)};
}

void Run::start_workers() {
  std::vector<std::future<void>> readiness;
  for (int index = 0; index < budget_.concurrency.workers; ++index) {
    const auto ready = std::make_shared<std::promise<void>>();
    readiness.push_back(ready->get_future());
    workers_.push_back(spawn([this, ready, index] {
      std::optional<Worker> worker;
      try {
        worker.emplace(stages_, budget_.concurrency, batch_, index, gate_ ? &*gate_ : nullptr);
      } catch (const std::exception&) {
        return ready->set_exception(std::current_exception());
      }
      ready->set_value();
      worker->work(*scheduler_);
    }));
  }
  for (std::future<void>& ready : readiness) ready.get();
}

void Run::start() {
  try {
    start_workers();
    delivery_.emplace(
        outlets_->open(views_, gate_ ? &*gate_ : nullptr, stop_.get(), routes_, [this] { return stats(); }),
        routes_, *scheduler_, *stop_);
    for (Route& route : routes_) {
      if (!route.is_feed()) unread_.push_back(&route);
    }
    std::stable_partition(unread_.begin(), unread_.end(),
                          [](const Route* route) { return !route->plan.is_recorded; });
    started_ = Clock::now();
    conductor_ = std::thread([this] { conduct(); });
  } catch (...) {
    scheduler_->abandon();
    delivery_.reset();
    end_threads(Clock::time_point::max());
    throw;
  }
}

std::exception_ptr Run::join() {
  if (conductor_.joinable()) conductor_.join();
  return delivery_->failure();
}

void Run::tend_readers() {
  std::erase_if(readers_, [&](Thread& reader) {
    if (!reader.route->done) return false;
    reader.thread.join();
    delivery_->end(*reader.route);
    open_files_ -= reader.route->plan.is_recorded ? 1 : 0;
    expected_of_ended_ += reader.route->expected;
    ++ended_routes_;
    return true;
  });
  for (; !unread_.empty(); unread_.pop_front()) {
    Route& route = *unread_.front();
    if (*stop_) {
      scheduler_->close(route.lane);
      continue;
    }
    if (open_files_ >= most_open_files && route.plan.is_recorded) break;
    open_files_ += route.plan.is_recorded ? 1 : 0;
    const SourceContext context{route.plan.appetite, decoding_for(route, gate_ ? &*gate_ : nullptr),
                                stop_.get(), &route.link, &route.pulse};
    readers_.emplace_back(spawn([this, &route, context] { route.read(context, views_); })).route = &route;
  }
}

void Run::report_progress(bool finished) {
  // Only the sources that are being read are looked at, since the others may be very many.
  std::int64_t total = expected_of_ended_;
  bool known = ended_routes_ + readers_.size() == routes_.size();
  for (const Thread& reader : readers_) {
    total += reader.route->expected;
    known &= reader.route->expected > 0 || reader.route->done;
  }
  const std::int64_t done = scheduler_->counted();
  log::progress({"run", "frames", static_cast<double>(done),
                 known ? static_cast<double>(std::max(total, done)) : 0, finished});
}

void Run::conduct() {
  std::optional<Clock::time_point> deadline;
  bool finished_before_stop = true;
  Clock::time_point next_progress = Clock::now() + progress_interval;
  try {
    tend_readers();
    for (Items items; scheduler_->collect(items, poll_interval);) {
      if (*stop_ && !deadline) {
        deadline = Clock::now() + drain_time;
        finished_before_stop = std::ranges::all_of(
            routes_, [](const Route& route) { return !route.plan.is_recorded || route.done; });
        scheduler_->stop();
      }
      delivery_->deliver(items);
      tend_readers();
      if (deadline && Clock::now() > *deadline) break;
      if (Clock::now() < next_progress) continue;
      next_progress = Clock::now() + progress_interval;
      delivery_->tend_watches();
      report_progress(false);
    }
    seconds_ = seconds_since(started_);
    report_progress(true);
  } catch (...) {  // No more threads or memory, or a callback of the application's.
    delivery_->note_failure(std::current_exception());
  }
  const bool in_haste =
      stop_->exchange(true);  // Readers who have given all that was wanted may still be waiting.
  const auto is_unfinished = [](const Route& route) { return route.plan.is_recorded && !route.reached_end; };
  cut_short_ = in_haste && (!finished_before_stop || std::ranges::any_of(routes_, is_unfinished));
  scheduler_->abandon();
  delivery_->close(Clock::now() + (in_haste ? hasty_farewell : farewell));
  try {
    outlets_->sum_up(stats());
  } catch (const Error&) {
    delivery_->note_failure(std::current_exception());
  }
  end_threads(in_haste ? std::max(deadline.value_or(Clock::now()), Clock::now()) + join_time
                       : Clock::now() + 10s);
}

void Run::end_threads(Clock::time_point deadline) {
  for (std::vector<Thread>* threads : {&readers_, &workers_}) {
    for (Thread& each : *threads) {
      if (deadline == Clock::time_point::max() ||
          each.ended.wait_until(deadline) == std::future_status::ready) {
        each.thread.join();
        continue;
      }
      log::warning("{} does not return, and is left behind",
                   each.route != nullptr ? each.route->plan.tallies[0] : "a worker");
      each.thread.detach();
      if (threads == &workers_) await_at_exit(std::move(each.ended), patience_at_exit);
    }
    threads->clear();
  }
}

Stats Run::stats() const {
  const double seconds = seconds_;
  Stats stats{scheduler_->tallies(), seconds >= 0 ? seconds : seconds_since(started_),
              budget_.concurrency.workers, budget_.concurrency.threads};
  stats.cut_short = cut_short_;
  stats.sinks = outlets_->stats();
  std::size_t first = 0;
  for (const Route& route : routes_) {
    SourceStats& source = stats.sources[std::exchange(first, first + route.tallies.size())];
    source.decoder = route.link.decoder();
    if (route.plan.is_camera) source.connection = route.link.connection();
  }
  return stats;
}

}  // namespace inferry::pipeline
