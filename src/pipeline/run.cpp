#include "pipeline/run.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/log.h"

namespace inferry::pipeline {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_interval = 20ms;
constexpr auto poll_interval_for_room = 2ms;  // While results wait for a sink.
constexpr auto progress_interval = 100ms;
// After a stop. With the next, it leaves time to close videos within 2 s.
constexpr auto drain_time = 1100ms;
constexpr auto join_time = 200ms;

/// Each holds a thread and a decoder. Live sources cannot wait for their turn, so they do not count.
constexpr std::size_t most_open_files = 64;

media::Decoding decoding_for(Stream& stream, CpuGate* gate) {
  // Files are many at once, and devices take few. So they go to hardware only if that is named.
  const std::string& wanted = stream.plan.options.decoder;
  return {.gate = gate,
          .decoder = wanted == "auto" && !stream.plan.is_camera ? "software" : wanted,
          .on_choice = std::bind_front(&ConnectionState::note_decoder, &stream.connection),
          .packets = stream.packets};
}

}  // namespace

Run::Run(RunRequest request)
    : options_(request.options),
      models_(std::move(request.models)),
      stop_(request.stop),
      guard_(options_.overwrite) {
  if (models_.empty()) fail_usage("the pipeline has no model; add one");
  const Factories& factories = request.factories;
  StreamPlanner planner(factories.sources, models_, request.sinks.locations);
  for (StreamPlan& plan : planner.plan(request.sources))
    stream_infos_.push_back(&streams_.emplace_back(std::move(plan)));
  liveness_.emplace(stream_infos_);
  budget_ = plan_budget(options_, models_, stream_infos_);
  if (budget_.needs_gate) gate_.emplace(budget_.cores);
  sinks_.emplace(std::move(request.sinks), factories.sinks,
                 SinkContext{options_, models_, stream_infos_, *liveness_, guard_, *stop_, gate(),
                             [this] { return stats(); }, [this] { ++abandoned_threads_; }});

  for (const Stream& stream : streams_) {
    for (const AnalyticFactory& analytic : factories.analytics) {
      for (const std::size_t model : stream.plan.models)
        models_[model].least_conf =
            std::min(models_[model].least_conf, analytic.least_score(stream.options()));
      for (const std::string& name : analytic.needed_classes(stream.options())) {
        for (const std::size_t model : stream.plan.models) models_[model].needed_classes.insert(name);
      }
    }
  }
  compile_models();
  for (Stream& stream : streams_) stream.prepare(*scheduler_, models_, factories, options_);
  const auto make_worker = [this](unsigned index) {
    return std::make_unique<Worker>(models_, budget_.concurrency, std::max(options_.batch, 1), index, gate());
  };
  workers_.emplace(*scheduler_, make_worker, options_.worker_timeout);
}

void Run::compile_models() {
  log::debug("{} workers with {} threads each", budget_.concurrency.workers, budget_.concurrency.threads);
  std::vector<BatchPolicy> batches;
  for (ModelSlot& slot : models_) {
    const predict::Plan& plan = slot.model->plan(budget_.concurrency);
    slot.view = plan.view;
    slot.recipe = &plan.recipe;
    slot.unread = plan.unread;
    const std::size_t batch = std::max<std::int64_t>(plan.batch == dynamic ? options_.batch : plan.batch, 1);
    batches.push_back({batch, to_duration(options_.batch_wait)});
    log::debug("{}: batches of {}", slot.name.empty() ? "the model" : slot.name, batch);
    if (options_.batch > 0 && plan.batch != dynamic && plan.batch != options_.batch)
      log::warning("the model's batch is fixed at {}, so --batch {} has no effect", plan.batch,
                   options_.batch);
  }
  scheduler_.emplace(budget_.concurrency.workers, batches);
}

void Run::start() {
  try {
    workers_->start(shared_from_this(), budget_.concurrency.workers);
    delivery_.emplace(sinks_->open(weak_from_this()), streams_, *liveness_, *scheduler_, *stop_);
    for (Stream& stream : streams_) {
      if (!stream.is_feed()) unread_.push_back(&stream);
    }
    std::stable_partition(unread_.begin(), unread_.end(),
                          [](const Stream* stream) { return !stream->plan.is_recorded; });
    started_ = Clock::now();
    dispatcher_ = std::thread([this] { dispatch(); });
  } catch (...) {
    scheduler_->abandon();
    delivery_.reset();
    end_threads(Clock::time_point::max());
    throw;
  }
}

std::exception_ptr Run::join() {
  if (dispatcher_.joinable()) dispatcher_.join();
  return delivery_->failure();
}

void Run::tend_readers() {
  std::erase_if(readers_, [&](Reader& reader) {
    if (!reader.stream->done) return false;
    reader.thread.thread.join();
    delivery_->end(*reader.stream);
    open_files_ -= reader.stream->plan.is_recorded ? 1 : 0;
    expected_of_ended_ += reader.stream->expected;
    ++ended_streams_;
    return true;
  });
  for (; !unread_.empty(); unread_.pop_front()) {
    Stream& stream = *unread_.front();
    if (*stop_) {
      stream.close();
      continue;
    }
    if (open_files_ >= most_open_files && stream.plan.is_recorded) break;
    open_files_ += stream.plan.is_recorded ? 1 : 0;
    const SourceContext context{
        stream.plan.input_kind, decoding_for(stream, gate()), stop_.get(), &stream.connection,
        &stream.heartbeat,      liveness_->is_live()};
    readers_.push_back(
        {&stream, RunThread(shared_from_this(), [this, &stream, context] { stream.read(context); })});
  }
}

void Run::report_progress(bool finished) {
  // Only the sources that are being read are looked at, since the others may be very many.
  std::int64_t total = expected_of_ended_;
  bool known = ended_streams_ + readers_.size() == streams_.size();
  for (const Reader& reader : readers_) {
    total += reader.stream->expected;
    known &= reader.stream->expected > 0 || reader.stream->done;
  }
  const std::int64_t done = scheduler_->counted();
  log::progress({"run", "frames", static_cast<double>(done),
                 known ? static_cast<double>(std::max(total, done)) : 0, finished});
}

void Run::supervise() {
  try {
    if (!*stop_) workers_->supervise(liveness_->is_live());
  } catch (const Error&) {
    workers_failure_ = std::current_exception();  // The sinks are sound, and still get the last events.
    *stop_ = true;
  }
}

void Run::dispatch() {
  std::optional<Clock::time_point> stopped;
  Clock::time_point next_progress = Clock::now() + progress_interval;
  try {
    tend_readers();
    for (Items items;
         scheduler_->collect(items, delivery_->has_deferred() ? poll_interval_for_room : poll_interval);) {
      if (*stop_ && !stopped) {
        stopped = Clock::now();
        cut_short_ = std::ranges::any_of(
            streams_, [](const Stream& stream) { return stream.is_recorded() && !stream.done; });
        scheduler_->stop();
      }
      delivery_->deliver(items);
      tend_readers();
      if (stopped && Clock::now() > *stopped + drain_time) break;
      if (Clock::now() < next_progress) continue;
      next_progress = Clock::now() + progress_interval;
      supervise();
      delivery_->notice_outages();
      report_progress(false);
    }
    seconds_ = seconds_since(started_);
    report_progress(true);
  } catch (...) {  // No more threads or memory, or a callback of the application's.
    delivery_->note_failure(std::current_exception());
  }
  // Readers who have given all that was wanted may still be waiting.
  if (stop_->exchange(true) && !stopped) stopped = Clock::now();
  conclude(stopped);
}

void Run::conclude(std::optional<Clock::time_point> stopped) {
  const auto is_unfinished = [](const Stream& stream) { return stream.is_recorded() && !stream.reached_end; };
  if (stopped && std::ranges::any_of(streams_, is_unfinished)) cut_short_ = true;
  scheduler_->abandon();
  delivery_->finish(stopped);
  const Stats totals = stats();
  try {
    if (!delivery_->failure())
      report_misses(totals, !stopped && !std::ranges::all_of(streams_, &Stream::is_live));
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
  Stats stats{scheduler_->counters(), seconds >= 0 ? seconds : seconds_since(started_),
              budget_.concurrency.workers, budget_.concurrency.threads};
  stats.cut_short = cut_short_;
  stats.sinks = sinks_->stats();
  stats.hung_workers = workers_->hung();
  stats.abandoned_threads = abandoned_threads_;
  std::size_t first = 0;
  for (const Stream& stream : streams_) {
    SourceStats& source = stats.sources[std::exchange(first, first + stream.plan.names.size())];
    stream.counts.copy_to(source);
    source.decoder = stream.connection.decoder();
    if (stream.is_camera()) source.connection = stream.connection.status();
  }
  return stats;
}

}  // namespace inferry::pipeline
