#include "pipeline/worker.h"

#include <algorithm>
#include <utility>

#include "core/error.h"

namespace inferry::pipeline {
namespace {

void blame(Item& item, const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    item.error = error.what();
    item.hopeless = dynamic_cast<const UsageError*>(&error) != nullptr;
    if (!item.request) return;
    // A batch may share one exception, and each reply goes to another thread.
    item.failure = dynamic_cast<const TooLarge*>(&error) != nullptr
                       ? std::make_exception_ptr(TooLarge(error.what()))
                   : item.hopeless ? std::make_exception_ptr(UsageError(error.what()))
                                   : std::make_exception_ptr(Error(error.what()));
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

Worker::Form::Form(const SlotPtr& of, const Worker& worker)
    : slot(of), model(of->model), predictor(*model, worker.concurrency_, worker.batch_, worker.index_) {
  predictor.reach_down_to(of->least_conf);
}

Worker::Worker(const std::vector<SlotPtr>& models, runtime::Concurrency concurrency, int batch,
               unsigned index, CpuGate* gate)
    : concurrency_(concurrency), batch_(batch), index_(index), gate_(gate) {
  for (const SlotPtr& slot : models) {
    names_.push_back(slot->name);
    predictor_for(slot).warm_up();
  }
}

predict::Predictor& Worker::predictor_for(const SlotPtr& slot) {
  forms_.remove_if([](const Form& form) { return form.slot.expired(); });
  for (Form& form : forms_) {
    if (form.slot.lock() == slot) return form.predictor;
  }
  return forms_.emplace_back(slot, *this).predictor;
}

Worker::Task Worker::task_for(Item& item) {
  if (item.request) return {&item, item.request->slot};
  const std::vector<std::size_t>& models = item.stream->plan.models;
  SetupPtr setup = item.stream->setup();
  SlotPtr slot = setup->slots[std::ranges::find(models, item.model) - models.begin()];
  return {&item, std::move(slot), std::move(setup), item.stream->memory};
}

void Worker::work(Scheduler& scheduler, WorkerActivity& activity) {
  for (Items batch; scheduler.take(batch); scheduler.finish(batch)) {
    const CpuGate::Turn turn(gate_, concurrency_.threads);
    std::vector<Task> tasks;
    tasks.reserve(batch.size());
    for (const ItemPtr& item : batch) tasks.push_back(task_for(*item));
    activity.begin(batch);
    const Clock::time_point taken = Clock::now();
    for (const ItemPtr& item : batch) {
      if (item->step == 0) load(*item, taken);
    }
    std::erase_if(tasks, [](const Task& task) { return !task.item->readable; });
    for (auto first = tasks.begin(); first != tasks.end();) {
      const auto is_alike = [&](const Task& task) { return task.slot == first->slot; };
      const auto end = std::stable_partition(first + 1, tasks.end(), is_alike);
      predict({first, end});
      first = end;
    }
    if (!activity.end()) return;
  }
}

predict::Job Worker::job_for(const Task& task) const {
  const Item& item = *task.item;
  predict::Job job{item.input};
  if (item.request) {
    job.asked = &item.request->recipe;
    return job;
  }
  if (task.memory && task.slot->is_stateful()) {
    Stream::Memory& memory = *task.memory;
    // Stills of several sources may share a stream, and each source starts afresh.
    if (std::exchange(memory.owner, item.counters) != item.counters) memory.states.assign(names_.size(), {});
    job.state = &memory.states[item.model];
    job.result.state_reset = item.input.after_gap &&
                             (!std::exchange(*job.state, {}).empty() || memory.lost_before == item.sequence);
  }
  const Stream& stream = *item.stream;
  if (!item.input.picture.empty() && stream.has_analytics()) {
    job.is_wanted = [&stream, &name = task.slot->name, size = item.input.picture.upright_size()](
                        const Detection& found) { return stream.keeps(name, found, size); };
  }
  job.also_report = stream.needed_classes;
  job.regions = task.setup->regions_of(item.input.picture, *task.slot);
  return job;
}

/// They are all for one form of one model.
void Worker::predict(std::span<const Task> tasks) {
  std::vector<predict::Job> jobs;
  std::vector<predict::Job*> pointers;
  jobs.reserve(tasks.size());
  for (const Task& task : tasks) pointers.push_back(&jobs.emplace_back(job_for(task)));

  predictor_for(tasks[0].slot).predict(pointers);

  for (std::size_t i = 0; i < jobs.size(); ++i) {
    Item& item = *tasks[i].item;
    if (!jobs[i].error && !jobs[i].also_report.empty())
      item.sights.push_back({tasks[i].slot->name, jobs[i].seen, std::move(jobs[i].also_found)});
    jobs[i].error ? blame(item, jobs[i].error) : add_result(tasks[i], std::move(jobs[i].result));
    item.ends_run |= jobs[i].error && item.error == tasks[i].slot->unread;
  }
}

void Worker::add_result(const Task& task, Result result) const {
  Item& item = *task.item;
  result.timing.read = item.read_seconds;
  result.timing.latency = seconds_since(item.taken);
  result.model = task.slot->name;
  if (item.stream) item.stream->sign(item, result);
  // Results are in the order that the models were added, whichever ran first.
  const auto place_of = [&](const Result& any) { return std::ranges::find(names_, any.model); };
  const auto place = std::ranges::upper_bound(item.results, place_of(result), {}, place_of);
  item.results.insert(place, std::move(result));
}

}  // namespace inferry::pipeline
