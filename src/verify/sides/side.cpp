#include "verify/sides/side.h"

#include "config/recipe_keys.h"
#include "core/comparison/pixels.h"
#include "core/error.h"
#include "core/log.h"
#include "inferry/task.h"
#include "predict/cascade/following.h"

namespace inferry::verification {
namespace {

constexpr int most_classes = 20;
constexpr int faint_objects = 30;

Recipe lower_thresholds(const Recipe& recipe, bool faint) {
  const TaskKind task = recipe.task.value();
  if (has_field(task, ResultField::classes)) return {.conf = 0, .top_k = most_classes};
  // Where `conf` decides which pixels a class has, say, a lower one would give another result.
  if (!(finds_objects(task) || has_field(task, ResultField::custom)) || !recipe.conf) return {};
  if (has_field(task, ResultField::detections) && faint)
    return {.conf = 1e-6F, .max_detections = faint_objects};
  return {.conf = *recipe.conf / 5};
}

std::vector<Tensor> copies_of(std::span<const Tensor> tensors) {
  std::vector<Tensor> copies;
  for (const Tensor& tensor : tensors) copies.push_back(tensor.clone());
  return copies;
}

}  // namespace

Trial Trial::with(const Trial& more) const {
  Trial both = more;
  fill_from(both.picture, picture);
  fill_from(both.decoding, decoding);
  if (!both.change_picture) both.change_picture = change_picture;
  if (!both.change_outputs) both.change_outputs = change_outputs;
  both.faint |= faint;
  return both;
}

Side::Reader::Reader(predict::LoadedModel& model, const Recipe& changes)
    : loaded_model(model.with_recipe(changes)),
      predictor(loaded_model, model.network().default_concurrency()) {
  const log::Mute mute(true);  // The model's own plan has said it all.
  predictor.warm_up();
}

Side::Side(predict::LoadedModel loaded_model) : loaded_model_(std::move(loaded_model)) {
  predict::Predictor(loaded_model_, network().default_concurrency()).warm_up();
  network().attempt([&](const runtime::Target& chosen) { target_ = &chosen; });
  plan_ = &loaded_model_.plan(*target_, network().default_concurrency());
  if (!plan_->unread.empty()) throw Error(plan_->unread);
  usual_.emplace(loaded_model_, lower_thresholds(plan_->recipe, false));
}

const TensorInfo* Side::picture_input() const {
  const predict::Port* port = predict::picture_port(plan_->ports);
  return port != nullptr ? &port->info : nullptr;
}

const std::vector<float>& Side::anchors() const {
  return is_specialised() ? plan_->specialisation->record().anchors : recipe().anchors;
}

std::unique_ptr<Side> Side::reopened(const std::function<void(ModelOptions&)>& change) {
  ModelOptions changed = options();
  if (changed.runtimes.empty()) changed.runtimes = {target_->name};
  change(changed);
  const log::Mute mute(true);
  return std::make_unique<Side>(predict::LoadedModel({artifact()}, changed));
}

Side::Reader& Side::reader_for(const Trial& trial) {
  if (!trial.faint && trial.decoding.to_toml().empty()) return *usual_;
  Recipe changes = trial.decoding;
  fill_from(changes, lower_thresholds(plan_->recipe, trial.faint));
  if (!other_ || other_keys_ != changes.to_toml()) other_.emplace(loaded_model_, changes);
  other_keys_ = changes.to_toml();
  return *other_;
}

predict::Intervention Side::intervention_for(const Trial& trial) const {
  predict::Intervention intervention{.picture = trial.picture, .on_outputs = trial.change_outputs};
  fill_from(*intervention.picture, plan_->recipe);
  const predict::Port* port = predict::picture_port(plan_->ports);
  if (trial.change_picture && port != nullptr) {
    intervention.on_inputs = [&trial, index = port - plan_->ports.data(),
                              layout = port->info.layout](std::span<const Tensor> inputs) {
      Tensor picture = batch_item(inputs[index], 0);
      picture.layout = layout;
      trial.change_picture(picture);
    };
  }
  return intervention;
}

Answer Side::run(Reader& reader, const Sample& sample, predict::Intervention intervention, bool whole_map) {
  // What a plugin writes in its own words cannot be matched, so the outputs that it read stand for it.
  std::vector<Tensor> read_by_plugin;
  if (plan_->task.decodes && !intervention.on_outputs)
    intervention.on_outputs = [&](std::vector<Tensor>& outputs) { read_by_plugin = copies_of(outputs); };
  predict::Job job{.input = sample.load(), .intervention = &intervention};
  job.region = sample.region(job.input.picture.upright_size());
  if (sample.object) predict::cut_crop(job, *sample.object, sample.cascade, *plan_);
  reader.predictor.predict(std::array{&job});
  predict::return_to_whole_picture(job);
  try {
    if (job.error) about(sample.source, [&] { std::rethrow_exception(job.error); });
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    return {.error = error.what()};
  }
  // Under "auto", the first guess may find only now that it cannot take the model.
  if (target_->stand_in) network().attempt([&](const runtime::Target& chosen) { target_ = &chosen; });
  if (job.result.runtime != target_->name)
    fail("{}: {} failed on it and {} took over, so nothing was checked; see the warning above", sample.source,
         target_->name, job.result.runtime);
  job.result.picture = {};
  if (job.result.map && !whole_map) job.result.map = grid_of(*job.result.map);
  if (!job.result.custom.empty()) job.result.outputs = std::move(read_by_plugin);
  return {std::move(job.result)};
}

Answer Side::answer(const Sample& sample, const Trial& trial) {
  return run(reader_for(trial), sample, intervention_for(trial), trial.whole_map);
}

std::vector<Tensor> Side::inputs_for(const Sample& sample) {
  std::vector<Tensor> copies;
  predict::Intervention intervention = intervention_for({});
  intervention.on_inputs = [&](std::span<const Tensor> inputs) { copies = copies_of(inputs); };
  const Answer given = run(*usual_, sample, intervention);
  if (copies.empty()) throw Error(given.error);
  return copies;
}

std::vector<Tensor> Side::outputs_for(const Sample& sample, const Trial& trial) {
  std::vector<Tensor> copies;
  answer(sample,
         trial.with({.change_outputs = [&](std::vector<Tensor>& outputs) { copies = copies_of(outputs); }}));
  return copies;
}

}  // namespace inferry::verification
