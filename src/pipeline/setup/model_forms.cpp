// A late source or a reload gets another form of a model, and none is changed, so that each source gets the
// scores that its analytics were opened for. A lone request runs on a second copy that is compiled for all
// cores: a runtime fixes its threads as it compiles, and one thread each gives the best rate.
#include "pipeline/setup/model_forms.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace inferry::pipeline {

const predict::Plan& compile(ModelSlot& slot, runtime::Concurrency concurrency) {
  const predict::Plan& plan = slot.model->plan(concurrency);
  slot.view = plan.view;
  slot.recipe = &plan.recipe;
  slot.unread = plan.unread;
  slot.model->network().attempt(
      [&](const runtime::Target& target) { slot.reads_frames_in = target.capabilities.reads_frames_in; });
  return plan;
}

ModelForms::ModelForms(const Models& compiled) {
  for (const ModelSlot& slot : compiled) {
    names_.push_back(slot.name);
    own_.push_back(std::make_shared<ModelSlot>(slot));
  }
}

std::size_t ModelForms::place_of(const std::string& name) const {
  const auto named = name.empty() ? names_.begin() : std::ranges::find(names_, name);
  if (named != names_.end()) return named - names_.begin();
  fail_usage("there is no model {}; {}", quote(name),
             names_[0].empty() ? "the only one has no name, so give none" : suggest(name, names_));
}

SlotPtr ModelForms::own(std::size_t model) const {
  const std::lock_guard lock(mutex_);
  return own_[model];
}

std::vector<SlotPtr> ModelForms::all() const {
  const std::lock_guard lock(mutex_);
  return own_;
}

void ModelForms::replace(std::size_t model, SlotPtr slot) {
  const std::lock_guard lock(mutex_);
  own_[model].swap(slot);
}

SlotPtr ModelForms::reaching(SlotPtr form, float least_conf) {
  const Recipe& recipe = *form->recipe;
  if (form->least_conf <= least_conf || !finds_objects(recipe.task.value()) || !(recipe.conf > least_conf))
    return form;
  const std::lock_guard lock(mutex_);
  std::erase_if(lower_, [](const auto& other) { return other.expired(); });
  for (const auto& weak : lower_) {
    SlotPtr other = weak.lock();
    if (other && other->model == form->model && other->name == form->name && other->least_conf <= least_conf)
      return other;
  }
  auto lower = std::make_shared<ModelSlot>(*form);
  lower->least_conf = least_conf;
  lower_.push_back(lower);
  return lower;
}

}  // namespace inferry::pipeline
