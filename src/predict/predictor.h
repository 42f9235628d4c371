#pragma once

#include <list>

#include "predict/asked.h"
#include "predict/input_writer.h"
#include "predict/loaded_model.h"

namespace inferry::predict {

/// One thread's means to take inputs to results: prepare, execute, decode, and then any cascade.
class Predictor {
 public:
  /// `batch` is the most jobs that are executed together, where the model's batch is dynamic.
  Predictor(LoadedModel& loaded_model, runtime::Concurrency concurrency, int batch = 1, unsigned worker = 0);
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;
  ~Predictor() = default;

  /// Makes a detector report scores down to `conf`, if that is below its own. Call it first.
  void reach_down_to(float conf) { context_.least_conf = conf; }

  /// Compiles, and sets up the plugin's task, so that a fault shows before any input is read.
  void warm_up();

  /// Executes jobs of equal shapes together. One job's error does not touch the others. If the runtime
  /// fails, the unfinished jobs start again, from their inputs, on the next one.
  void predict(std::span<Job* const> jobs);

 private:
  Runners& runners_for(const runtime::Target& target);
  void predict_regions(std::vector<Job*> open);
  void drop_retired_runners();
  void warm_up_lower_precision(const Runner& exact);
  void predict_on(Runners& runners, std::vector<Job*>& open);
  Item prepare(Item item);
  std::int64_t capacity_for(const Item& first);
  void execute(std::span<const Item> batch);

  /// Throws unless this model can follow a leader of that plan.
  void check_leader(const Plan& leader, const std::string& leader_name);
  bool may_find(std::span<const std::string> classes) const;
  void run_followers(std::span<Job* const> jobs);
  /// Adds to the detections of a leader's jobs that have succeeded. A crop that fails makes its job fail.
  void follow(std::span<Job* const> jobs);

  LoadedModel& loaded_model_;
  RunnerContext context_;
  InputWriter inputs_;
  std::map<const runtime::Target*, Runners> runners_;
  std::list<Predictor> followers_;
  const CascadeOptions* cascade_ = nullptr;  // Set in a follower, like the next two.
  bool reads_text_ = false;
  std::vector<std::string> object_labels_;
  int retirements_ = 0;
  bool has_warned_of_limit_ = false;
  bool has_warned_of_pixels_ = false;
};

}  // namespace inferry::predict
