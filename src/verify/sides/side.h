#pragma once

#include "core/comparison/agreement.h"
#include "predict/predictor.h"
#include "verify/sides/samples.h"

namespace inferry::verification {

/// One way to run a model other than as it is deployed. Even the empty one leaves no padding out.
struct Trial {
  Recipe picture{};  ///< Keys that replace the model's own.
  Recipe decoding{};
  std::function<void(const Tensor& picture)> change_picture{};
  std::function<void(std::vector<Tensor>& outputs)> change_outputs{};
  bool faint = false;      ///< Report the best few, however low they score.
  bool whole_map = false;  ///< To be drawn, and not compared.

  /// This with `more` on top.
  Trial with(const Trial& more) const;
};

/// One side of the comparison, on one runtime. It reports scores well below the recipe's `conf`, so that an
/// object that falls just short on one side still has its match.
class Side {
 public:
  /// Compiles the model. Throws if it cannot be run or read.
  explicit Side(predict::LoadedModel loaded_model);

  runtime::Network& network() { return loaded_model_.network(); }
  const runtime::Target& target() const { return *target_; }
  const runtime::Artifact& artifact() const { return *target_->artifact; }
  const std::string& name() const { return artifact().name; }
  const std::string& runtime_name() const { return target_->name; }
  ModelOptions options() const { return loaded_model_.options(); }
  const Recipe& stated() const { return loaded_model_.stated(artifact()); }

  // All that verifying needs to know of the model's plan.
  const Recipe& recipe() const { return plan_->recipe; }
  const TensorInfo* picture_input() const;  ///< Null if it takes no picture.
  bool is_prepared_by_plugin() const { return plan_->task.prepares; }
  bool is_decoded() const { return plan_->decode != nullptr; }
  bool has_crushed_scores() const { return plan_->score_step > 0; }
  bool is_specialised() const { return plan_->specialisation.has_value(); }
  bool is_kept_as_exported() const { return plan_->unspecialised.starts_with("--as-exported"); }
  bool drops_padding() const { return is_specialised() && plan_->specialisation->sizes().size() > 1; }
  const std::vector<float>& anchors() const;  ///< Those in the graph's tail, where that was cut off.

  Answer as_deployed(const Sample& sample) { return run(*usual_, sample, {}); }
  Answer answer(const Sample& sample, const Trial& trial = {});

  /// Copies of what the runtime is given, and of what it gives.
  std::vector<Tensor> inputs_for(const Sample& sample);
  std::vector<Tensor> outputs_for(const Sample& sample, const Trial& trial = {});

  /// The same model, opened with other options.
  std::unique_ptr<Side> reopened(const std::function<void(ModelOptions&)>& change);

 private:
  struct Reader {
    Reader(predict::LoadedModel& model, const Recipe& changes);

    predict::LoadedModel loaded_model;
    predict::Predictor predictor;
  };

  predict::Intervention intervention_for(const Trial& trial) const;
  Reader& reader_for(const Trial& trial);
  Answer run(Reader& reader, const Sample& sample, predict::Intervention intervention,
             bool whole_map = false);

  predict::LoadedModel loaded_model_;
  const runtime::Target* target_ = nullptr;
  const predict::Plan* plan_ = nullptr;

  // Each has a context on the device, so only the usual one and the latest other are kept.
  std::optional<Reader> usual_;
  std::optional<Reader> other_;
  std::string other_keys_;
};

}  // namespace inferry::verification
