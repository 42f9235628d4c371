#pragma once

#include <list>

#include "predict/job.h"
#include "predict/plan/plan.h"
#include "runtime/execution.h"

namespace inferry::predict {

class PluginTask;
class Runner;

/// What the runners of one thread share.
struct RunnerContext {
  runtime::Network& network;
  runtime::Concurrency concurrency;
  int batch;
  unsigned worker;
  float least_conf = 1;
  std::shared_ptr<PluginTask> plugin_task{};  ///< It keeps its state when another runtime takes over.

  /// Where the last picture lay in each input buffer, whose padding then needs no writing again.
  std::map<const void*, Rect> last_target{};
};

/// A job with a tensor for each port. Where the host prepares the picture, that one has only a shape.
struct Item {
  Job* job;
  std::vector<Tensor> tensors{};
  ImageTransform transform{};
  bool has_picture = false;
  bool alone = false;  ///< It brings a batch of its own, or something that a batch would have to share.
  std::optional<Input> cut{};  ///< The region as a picture of its own, where a runner needs one.

  Runner* runner = nullptr;
  std::shared_ptr<const Plan> asked{};  ///< If set, it reads the outputs in place of the runner's plan.
  const Plan* unselective = nullptr;    ///< If set, it reads them once more, for the job's `candidates`.
};

/// An item's place in a batch.
struct Slot {
  std::size_t index;
  std::size_t count;

  Tensor share_of(const Tensor& output, std::size_t axis = 0) const;
};

/// One thread's way through one plan on one runtime, in the order that a predictor calls it. This is the
/// plain way; plugin/ and fast_yolo/ change steps of it.
class Runner {
 public:
  Runner(RunnerContext& context, const runtime::Target& on, const Plan& its)
      : target(on), plan(its), context_(context) {}
  virtual ~Runner() = default;

  virtual void warm_up();

  /// Gives the item the tensors that its input brings, and says whether it has a picture to preprocess.
  virtual void prepare(Item& item);
  virtual Size input_size(Size picture) const { return plan.size_for(picture); }
  virtual runtime::Execution& execution_for(const Item& item);

  /// The item's share of `all` that an execution gave, as `decode` takes it.
  virtual std::vector<Tensor> outputs_of(const Item& item, std::span<const Tensor> all, Slot slot);
  virtual void decode(const Item& item, std::span<const Tensor> outputs, Result& result);

  const runtime::Target& target;
  const Plan& plan;

 protected:
  /// It differs from `plan` only in what it selects, such as `conf`.
  const Plan& plan_for(const Item& item) const { return item.asked ? *item.asked : plan; }

  runtime::Execution& whole_model(bool for_pictures);

  RunnerContext& context_;

 private:
  struct Sized {
    Size size;
    runtime::VariantKey key;
    runtime::Execution execution;
  };

  bool compiles_each_size() const;
  void make_room_for(Size size);

  std::array<std::optional<runtime::Execution>, 2> executions_;  // For tensors, and for pictures.
  std::list<Sized> sized_;                                       // The last used comes first.
};

template <class Kind>
std::unique_ptr<Runner> new_runner(RunnerContext& context, const runtime::Target& target, const Plan& plan) {
  return std::make_unique<Kind>(context, target, plan);
}

}  // namespace inferry::predict
