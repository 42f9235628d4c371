#include "pipeline/worker.h"

#include <algorithm>
#include <utility>

#include "core/error.h"

namespace inferry::pipeline {
namespace {

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

void blame(Item& item, const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    item.error = error.what();
    item.hopeless = dynamic_cast<const UsageError*>(&error) != nullptr;
  }
}

/// Before its first model.
void load(Item& item, Clock::time_point taken) {
  item.taken = taken;
  try {
    const bool after_gap = item.input.after_gap;
    if (item.load) {
      const double before = thread_seconds();
      item.input = item.load();
      item.read_seconds = thread_seconds() - before;
    }
    item.input.after_gap = after_gap;
  } catch (const std::exception&) {
    blame(item, std::current_exception());
  }
  item.readable = item.error.empty();
}

}  // namespace

Worker::Worker(const Models& models, runtime::Concurrency concurrency, int batch, unsigned index,
               CpuGate* gate)
    : models_(models), threads_(concurrency.threads), gate_(gate) {
  for (const ModelSlot& slot : models) {
    predict::Predictor& predictor = predictors_.emplace_back(*slot.model, concurrency, batch, index);
    predictor.reach_down_to(slot.least_conf);
    predictor.also_report(slot.needed_classes);
    predictor.warm_up();
    stateful_.push_back(slot.is_stateful());
  }
}

void Worker::work(Scheduler& scheduler, WorkerActivity& activity) {
  for (Items batch; scheduler.take(batch); scheduler.finish(batch)) {
    const CpuGate::Turn turn(gate_, threads_);
    memories_.clear();
    for (const ItemPtr& item : batch) memories_.push_back(item->stream->memory);
    activity.begin(batch);
    const Clock::time_point taken = Clock::now();
    for (const ItemPtr& item : batch) {
      if (item->step == 0) load(*item, taken);
    }
    predict(batch[0]->model, batch);
    if (!activity.end()) return;
  }
}

void Worker::predict(std::size_t model, const Items& batch) {
  std::vector<predict::Job> jobs;
  std::vector<predict::Job*> pointers;
  std::vector<Item*> owners;
  jobs.reserve(batch.size());
  for (std::size_t index = 0; index < batch.size(); ++index) {
    const ItemPtr& item = batch[index];
    const Stream& stream = *item->stream;
    if (!item->readable || item->unchanged) continue;
    predict::Job& job = jobs.emplace_back(predict::Job{item->input});
    if (stateful_[model]) {
      Stream::Memory& memory = *memories_[index];
      // Stills of several sources may share a stream, and each source starts afresh.
      if (std::exchange(memory.owner, item->counters) != item->counters)
        memory.states.assign(models_.size(), {});
      job.state = &memory.states[model];
      job.result.state_reset = item->input.after_gap && (!std::exchange(*job.state, {}).empty() ||
                                                         memory.lost_before == item->sequence);
    }
    if (!stream.analytics.empty() && !item->input.picture.empty()) {
      job.is_wanted = [&analytics = stream.analytics, &name = models_[model].name,
                       size = item->input.picture.upright_size()](const Detection& found) {
        return analytics.keeps(name, found, size);
      };
    }
    if (!stream.filters.empty() && !item->input.picture.empty()) {
      const Size size = item->input.picture.upright_size();
      job.regions = {{0, 0, size.width, size.height}};
      for (const FilterPtr& filter : stream.filters) filter->cut(size, *models_[model].recipe, job.regions);
    }
    pointers.push_back(&job);
    owners.push_back(item.get());
  }
  if (jobs.empty()) return;

  predictors_[model].predict(pointers);

  for (std::size_t i = 0; i < jobs.size(); ++i) {
    jobs[i].error ? blame(*owners[i], jobs[i].error) : add_result(*owners[i], std::move(jobs[i].result));
    owners[i]->ends_run |= jobs[i].error && owners[i]->error == models_[model].unread;
  }
}

void Worker::add_result(Item& item, Result result) const {
  result.source = item.stream->source_of(item);
  result.frame = item.frame;
  result.timing.read = item.read_seconds;
  result.timing.latency = seconds_since(item.taken);
  result.model = models_[item.model].name;
  if (item.stream->is_live()) result.clock = seconds_since_1970() - seconds_since(item.arrived);
  // Results are in the order that the models were added, whichever ran first.
  const auto place_of = [&](const Result& any) {
    return std::ranges::find(models_, any.model, &ModelSlot::name);
  };
  const auto place = std::ranges::upper_bound(item.results, place_of(result), {}, place_of);
  item.results.insert(place, std::move(result));
}

}  // namespace inferry::pipeline
