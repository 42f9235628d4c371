#include "pipeline/worker.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/log.h"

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

/// An accelerator would gain nothing by a second copy, and a plugin's task may keep state for each worker.
bool gains_by_threads(predict::LoadedModel& model) {
  bool is_on_cpu = false;
  model.network().attempt([&](const runtime::Target& target) { is_on_cpu = target.device == "cpu"; });
  return is_on_cpu && model.plugins().empty() &&
         std::ranges::all_of(model.followers(),
                             [](const auto& follower) { return gains_by_threads(*follower.loaded_model); });
}

}  // namespace

Worker::Form::Form(const SlotPtr& of, runtime::Concurrency its, unsigned worker)
    : slot(of), model(of->model), concurrency(its), predictor(*model, its, its.batch, worker) {
  predictor.reach_down_to(of->least_conf);
}

Worker::Worker(const std::vector<SlotPtr>& models, const Budget& budget, unsigned index, CpuGate* gate)
    : budget_(budget), index_(index), gate_(gate) {
  for (const SlotPtr& slot : models) {
    names_.push_back(slot->name);
    predictor_for(slot, budget_.concurrency).warm_up();
    if (const runtime::Concurrency alone = concurrency_alone(*slot); alone != budget_.concurrency)
      predictor_for(slot, alone).warm_up();
  }
}

runtime::Concurrency Worker::concurrency_alone(const ModelSlot& slot) const {
  if (!budget_.widens_lone_requests || !gains_by_threads(*slot.model)) return budget_.concurrency;
  return {1, budget_.cores, budget_.concurrency.batch};
}

predict::Predictor& Worker::predictor_for(const SlotPtr& slot, runtime::Concurrency concurrency) {
  forms_.remove_if([](const Form& form) { return form.slot.expired(); });
  for (Form& form : forms_) {
    if (form.slot.lock() == slot && form.concurrency == concurrency) return form.predictor;
  }
  return forms_.emplace_back(slot, concurrency, index_).predictor;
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
    const bool is_alone = batch[0]->request && scheduler.has_one_request_only();
    const runtime::Concurrency concurrency =
        is_alone ? concurrency_alone(*batch[0]->request->slot) : budget_.concurrency;
    if (concurrency != budget_.concurrency) log::debug("a lone request gets {} threads", concurrency.threads);
    const CpuGate::Turn turn(gate_, concurrency.threads);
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
      predict({first, end}, concurrency);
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
void Worker::predict(std::span<const Task> tasks, runtime::Concurrency concurrency) {
  std::vector<predict::Job> jobs;
  std::vector<predict::Job*> pointers;
  jobs.reserve(tasks.size());
  for (const Task& task : tasks) pointers.push_back(&jobs.emplace_back(job_for(task)));

  predictor_for(tasks[0].slot, concurrency).predict(pointers);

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
