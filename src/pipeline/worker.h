#pragma once

#include <list>

#include "core/threads/cpu_gate.h"
#include "pipeline/setup/budget.h"
#include "pipeline/stream.h"
#include "pipeline/threads/worker_activity.h"

namespace inferry::pipeline {

/// Takes each batch through its model. It is made, used and destroyed on one thread, as plugins expect.
class Worker {
 public:
  /// Compiles and sets up all that it will need, so it throws before any input is read.
  Worker(const std::vector<SlotPtr>& models, const Budget& budget, unsigned index, CpuGate* gate);

  /// Until there is no more work, or it has been given up.
  void work(Scheduler& scheduler, WorkerActivity& activity);

 private:
  /// Its way through one form of a model.
  struct Form {
    Form(const SlotPtr& of, runtime::Concurrency its, unsigned worker);

    std::weak_ptr<const ModelSlot> slot;
    std::shared_ptr<predict::LoadedModel> model;
    runtime::Concurrency concurrency;
    predict::Predictor predictor;
  };

  /// An item, and what it needs of its stream. That may be given up and leave while the worker still has it.
  struct Task {
    Item* item;
    SlotPtr slot{};
    SetupPtr setup{};
    std::shared_ptr<Stream::Memory> memory{};
  };

  static Task task_for(Item& item);
  runtime::Concurrency concurrency_alone(const ModelSlot& slot) const;
  predict::Predictor& predictor_for(const SlotPtr& slot, runtime::Concurrency concurrency);
  predict::Job job_for(const Task& task) const;
  void predict(std::span<const Task> tasks, runtime::Concurrency concurrency);
  void add_result(const Task& task, Result result) const;

  std::vector<std::string> names_;  // Of the models.
  const Budget budget_;
  const unsigned index_;
  CpuGate* gate_;
  std::list<Form> forms_;
};

}  // namespace inferry::pipeline
