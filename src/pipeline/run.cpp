#include "pipeline/run.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "pipeline/requests/admission.h"

namespace inferry::pipeline {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_interval = 20ms;
constexpr auto poll_interval_for_room = 2ms;  // While results wait for a sink.
constexpr auto progress_interval = 100ms;
// After a stop. With the next, it leaves time to close videos within 2 s.
constexpr auto drain_time = 1100ms;
constexpr auto join_time = 200ms;

/// Whether it, or a model that follows it, takes batches of the size that is asked for.
bool has_open_batch(predict::LoadedModel& model, runtime::Concurrency concurrency) {
  return model.plan(concurrency).batch == dynamic ||
         std::ranges::any_of(model.followers(), [&](const predict::LoadedModel::Follower& follower) {
           return has_open_batch(*follower.loaded_model, concurrency);
         });
}

}  // namespace

Run::Run(RunRequest request)
    : options_(with_request_limits(std::move(request.options))),
      models_(std::move(request.models)),
      factories_(std::move(request.factories)),
      stop_(request.stop),
      guard_(options_.overwrite) {
  if (models_.empty()) fail_usage("the pipeline has no model; add one");
  if (request.sources.empty() && !options_.until_stopped) request.sources.emplace_back();
  // Clips are of events, so they bring them where nothing else asks for any.
  all_have_events_ = !options_.clips.empty() && std::ranges::none_of(request.sources, [](const auto& one) {
    return one.options.events;
  });
  planner_.emplace(factories_.sources, models_, request.sinks.locations, options_);
  first_streams_ = plan_streams(*planner_, request.sources);
  for (const StreamPtr& stream : first_streams_) stream_infos_.push_back(stream.get());
  liveness_.emplace(stream_infos_);
  if (options_.until_stopped) liveness_->make_live();
  budget_ = plan_budget(options_, models_, stream_infos_);
  if (budget_.needs_gate) gate_.emplace(budget_.cores);
  sinks_.emplace(std::move(request.sinks), factories_.sinks,
                 SinkContext{.options = options_,
                             .models = models_,
                             .streams = stream_infos_,
                             .liveness = *liveness_,
                             .guard = guard_,
                             .stop = *stop_,
                             .gate = gate(),
                             .stats = [this] { return stats(); },
                             .on_abandoned_thread = [this] { ++abandoned_threads_; },
                             .submit = std::bind_front(&Run::submit, this),
                             .unsent_replies = unsent_replies_});

  compile_models();
  stream_context_.emplace(StreamContext{factories_, options_, *forms_, *scheduler_, *stop_});
  const std::vector<Joiner> joiners = roster_.emplace(*scheduler_).seat(first_streams_, {});
  const std::vector<SlotPtr> models = forms_->all();
  for (const StreamPtr& stream : first_streams_) {
    stream->prepare(*stream_context_, models);
    stream->has_entered = true;
  }
  roster_->add(joiners);
  const auto make_worker = [this](unsigned index) {
    return std::make_unique<Worker>(forms_->all(), budget_, index, gate());
  };
  workers_.emplace(*scheduler_, make_worker, options_.worker_timeout);
}

std::vector<StreamPtr> Run::plan_streams(StreamPlanner& planner, std::vector<SourceRequest>& sources) const {
  for (SourceRequest& source : sources) source.options.events |= all_have_events_;
  std::vector<StreamPtr> streams;
  for (StreamPlan& plan : planner.plan(sources)) streams.push_back(std::make_shared<Stream>(std::move(plan)));
  return streams;
}

void Run::compile_models() {
  log::debug("{} workers with {} threads each", budget_.concurrency.workers, budget_.concurrency.threads);
  for (const StreamPtr& stream : first_streams_) {
    const float least = least_score_for(stream->options(), factories_);
    for (const std::size_t model : stream->plan.models)
      models_[model].least_conf = std::min(models_[model].least_conf, least);
  }
  std::vector<BatchPolicy> batches;
  for (ModelSlot& slot : models_) {
    const predict::Plan& plan = compile(slot, budget_.concurrency);
    const std::size_t batch = std::max<std::int64_t>(plan.batch == dynamic ? options_.batch : plan.batch, 1);
    batches.push_back({batch, to_duration(options_.batch_wait)});
    log::debug("{}: batches of {}", slot.name.empty() ? "the model" : slot.name, batch);
    if (options_.batch > 0 && plan.batch != options_.batch &&
        !has_open_batch(*slot.model, budget_.concurrency)) {
      log::warning("the batch of {} is fixed at {}, so --batch {} has no effect on it",
                   slot.name.empty() ? "the model" : slot.name, plan.batch, options_.batch);
    }
  }
  forms_.emplace(models_);
  scheduler_.emplace(budget_.concurrency.workers, batches, options_.max_requests, options_.until_stopped);
}

void Run::start() {
  try {
    workers_->start(shared_from_this(), budget_.concurrency.workers);
    supervisor_ = std::thread([this] { supervise(); });
    delivery_.emplace(sinks_->open(weak_from_this()), *liveness_, *scheduler_, *stop_);
    for (const StreamPtr& stream : first_streams_) follow(stream);
    started_ = Clock::now();
    dispatcher_ = std::thread([this] { dispatch(); });
  } catch (...) {
    scheduler_->abandon();
    delivery_.reset();
    if (supervisor_.joinable()) supervisor_.join();
    end_threads(Clock::time_point::max());
    throw;
  }
}

std::exception_ptr Run::join() {
  if (dispatcher_.joinable()) dispatcher_.join();
  return delivery_->failure();
}

std::function<void()> Run::submit(Request request, OnReply on_reply) {
  if (*stop_) scheduler_->refuse_requests();  // The dispatcher may be held up in a sink.
  return [weak_run = weak_from_this(),
          weak_request = admit(std::move(request), std::move(on_reply), options_, *forms_, *scheduler_)] {
    const std::shared_ptr<Run> run = weak_run.lock();
    if (const auto open = weak_request.lock(); open && run) run->scheduler_->withdraw(*open);
  };
}

/// It has a thread of its own, so that no sink can keep a request from its reply.
void Run::supervise() {
  for (auto next = Clock::now() + progress_interval; scheduler_->expire_requests(next);) {
    if (Clock::now() < next) continue;
    next = Clock::now() + progress_interval;
    const bool is_stopped = *stop_;
    if (workers_failure_ || (is_stopped && scheduler_->open_requests() == 0)) continue;
    try {
      workers_->supervise(is_stopped || liveness_->is_live());
    } catch (const std::exception& error) {
      workers_failure_ = std::current_exception();  // The sinks are sound, and still get the last events.
      *stop_ = true;
      scheduler_->refuse_requests();
      scheduler_->fail_requests(error.what());
    }
  }
}

void Run::tell_sources_to_stop() {
  for (const StreamPtr& stream : roster_->running()) stream->stop = true;
}

void Run::dispatch() {
  std::optional<Clock::time_point> stopped;
  Clock::time_point next_progress = Clock::now() + progress_interval;
  try {
    tend_streams();
    for (Items items;
         scheduler_->collect(items, delivery_->has_deferred() ? poll_interval_for_room : poll_interval);) {
      if (*stop_ && !stopped) {
        stopped = Clock::now();
        cut_short_ = std::ranges::any_of(roster_->running(), [](const StreamPtr& stream) {
          return stream->is_recorded() && !stream->done && !stream->removed;
        });
        tell_sources_to_stop();
        scheduler_->stop();
      }
      delivery_->deliver(items);
      tend_streams();
      // What was accepted is finished.
      if (stopped && scheduler_->open_requests() > 0) stopped = Clock::now();
      if (stopped && Clock::now() > *stopped + drain_time) break;
      if (Clock::now() < next_progress) continue;
      next_progress = Clock::now() + progress_interval;
      tend_watched();
      report_progress(false);
    }
    seconds_ = seconds_since(started_);
    report_progress(true);
  } catch (...) {  // No more threads or memory, or a callback of the application's.
    delivery_->note_failure(std::current_exception());
  }
  // Readers who have given all that was wanted may still be waiting.
  if (stop_->exchange(true) && !stopped) stopped = Clock::now();
  tell_sources_to_stop();
  conclude(stopped);
}

void Run::conclude(std::optional<Clock::time_point> stopped) {
  const std::vector<StreamPtr> streams = roster_->running();
  if (stopped && (has_left_unfinished_ || std::ranges::any_of(streams, &Stream::is_unfinished)))
    cut_short_ = true;
  scheduler_->abandon();
  supervisor_.join();
  delivery_->finish(streams, stopped);
  is_over_ = true;
  const Stats totals = stats();
  try {
    if (!delivery_->failure())
      report_misses(totals,
                    !stopped && (has_had_recording_ || !std::ranges::all_of(streams, &Stream::is_live)));
  } catch (const Error&) {
    delivery_->note_failure(std::current_exception());
  }
  if (workers_failure_) delivery_->note_failure(workers_failure_);
  try {
    sinks_->write_stats(totals);
  } catch (const Error&) {
    delivery_->note_failure(std::current_exception());
  }
  delivery_->close();
  end_threads(stopped ? std::max(*stopped + drain_time, Clock::now()) + join_time : Clock::now() + 10s);
}

void Run::end_threads(Clock::time_point deadline) {
  for (Reader& reader : readers_) {
    if (reader.thread.end_by(deadline)) continue;
    log::warning("{} does not return, and is left behind", reader.stream->name());
    ++abandoned_threads_;
  }
  readers_.clear();
  abandoned_threads_ += workers_->end(deadline);
}

Stats Run::stats() const {
  const double seconds = seconds_;
  Stats stats{roster_->stats(is_over_), seconds >= 0 ? seconds : seconds_since(started_),
              budget_.concurrency.workers, budget_.concurrency.threads};
  stats.cut_short = cut_short_;
  stats.sinks = sinks_->stats();
  stats.hung_workers = workers_->hung();
  stats.abandoned_threads = abandoned_threads_;
  stats.requests = scheduler_->request_counters();
  return stats;
}

}  // namespace inferry::pipeline
