#pragma once

#include <mutex>

#include "pipeline/stages/model_slot.h"
#include "predict/loaded_model.h"

namespace inferry::pipeline {

using SlotPtr = std::shared_ptr<const ModelSlot>;

/// Compiles the model, and fills in what the slot then knows.
const predict::Plan& compile(ModelSlot& slot, runtime::Concurrency concurrency);

/// The forms in which a run uses its models. A form never changes, so a source gets exactly the results that
/// its analytics were opened for. A late source that wants lower scores gets another form, and so does a
/// model whose recipe is reloaded. Workers keep a predictor for each form, for as long as anything uses it.
/// Any thread may use it.
class ModelForms {
 public:
  explicit ModelForms(const Models& compiled);

  /// Of the model with that name, or of the first. Throws `UsageError` if there is none.
  std::size_t place_of(const std::string& name) const;

  /// The form for requests, and for the sources that it is enough for.
  SlotPtr own(std::size_t model) const;
  std::vector<SlotPtr> all() const;
  void replace(std::size_t model, SlotPtr slot);

  /// `form`, or else one like it that reports scores down to `least_conf`.
  SlotPtr reaching(SlotPtr form, float least_conf);

 private:
  std::vector<std::string> names_;
  mutable std::mutex mutex_;
  std::vector<SlotPtr> own_;
  std::vector<std::weak_ptr<const ModelSlot>> lower_;
};

}  // namespace inferry::pipeline
