#include "predict/loaded_model.h"

#include <algorithm>

#include "config/recipe_keys.h"
#include "core/error.h"
#include "core/log.h"
#include "predict/fast_yolo/specialise.h"
#include "predict/plan/stored_reading.h"
#include "predict/plan/stored_recipe.h"
#include "predict/plugin/plugin_runner.h"
#include "runtime/model_files/format.h"
#include "runtime/registry.h"

namespace inferry::predict {
namespace {

Recipe with_recipe_beside(Recipe recipe, const runtime::Artifact& artifact) {
  const fs::path beside = fs::path(artifact.path).replace_extension(".toml");
  if (!artifact.path.empty() && is_file(beside)) {
    log::debug("reading the recipe {}", beside.string());
    fill_from(recipe, Recipe::read(beside));
  }
  return recipe;
}

families::Decoder with_matches(families::Decoder decode, const Gallery& photos, int top_k) {
  return [embed = std::move(decode), &photos, top_k](std::span<const Tensor> outputs,
                                                     const ImageTransform& transform, Result& result) {
    embed(outputs, transform, result);
    result.classes = photos.match(result.embedding, top_k);
  };
}

}  // namespace

LoadedModel::Loaded::Loaded(std::vector<runtime::Artifact> artifacts, const ModelOptions& options)
    : plugins(Plugin::load_all(options.plugins, runtime::without_runtime_settings(options.settings))),
      network(std::move(artifacts), options, plugins) {}

LoadedModel::LoadedModel(std::vector<runtime::Artifact> artifacts, const ModelOptions& options)
    : loaded_(std::make_shared<Loaded>(std::move(artifacts), options)) {
  use_recipe(options.recipe);
}

LoadedModel LoadedModel::with_recipe(const Recipe& changes) const {
  Recipe given = changes;
  fill_from(given, recipes_->given);
  LoadedModel changed = *this;
  changed.labelling_.reset();
  changed.use_recipe(given);
  return changed;
}

LoadedModel LoadedModel::followed_by(const LoadedModel& next, CascadeOptions options) const {
  if (!(options.margin >= 0 && options.margin <= 10 && options.min_size >= 0))
    fail_usage("a cascade's margin is a fraction of the box, from 0 to 10, and its min_size is 0 or more");
  if (options.name.empty()) {
    const runtime::Artifact& artifact = next.loaded_->network.artifacts()[0];
    options.name = artifact.path.empty() ? "model" : artifact.path.stem().string();
  }
  if (std::ranges::any_of(followers_,
                          [&](const Follower& other) { return other.options.name == options.name; }))
    fail_usage("two models of the cascade are called \"{}\"; give each a name of its own", options.name);
  LoadedModel cascade = *this;
  cascade.followers_.push_back({std::make_shared<LoadedModel>(next), std::move(options)});
  return cascade;
}

LoadedModel LoadedModel::with_followers(std::vector<Follower> followers) const {
  LoadedModel cascade = *this;
  cascade.followers_ = std::move(followers);
  return cascade;
}

LoadedModel LoadedModel::with_gallery(Gallery gallery) const {
  LoadedModel labelled = *this;
  labelled.labelling_ = std::make_shared<Labelling>(Labelling{std::move(gallery)});
  return labelled;
}

ModelOptions LoadedModel::options() const {
  ModelOptions options = loaded_->network.options();
  options.recipe = recipes_->given;
  return options;
}

LoadedModel LoadedModel::with_artifacts(std::vector<runtime::Artifact> artifacts) const {
  LoadedModel other(std::move(artifacts), options());
  other.followers_ = followers_;
  return other;
}

void LoadedModel::use_recipe(const Recipe& given) {
  recipes_ = std::make_shared<Recipes>(Recipes{given});
  for (const runtime::Artifact& artifact : network().artifacts()) {
    Recipe& recipe = recipes_->stated[&artifact] = with_recipe_beside(given, artifact);
    if (artifact.engine) add_engine_recipe(recipe, artifact, plugins());
    // A wrong name is told now, and not blamed on a runtime later.
    if (artifact.graph && (!recipe.shape.empty() || !recipe.outputs.empty())) {
      runtime::edited_graph(artifact, {recipe.shape, recipe.outputs});
    }
  }
}

const Plan& LoadedModel::plan(const runtime::Target& target, runtime::Concurrency concurrency) {
  const std::lock_guard lock(loaded_->mutex);
  // What a probe or a check finds is kept, so it is not left to a precision that was only tried.
  const Plan& own = unlabelled_plan(target.exact != nullptr ? *target.exact : target, concurrency);
  if (!labelling_ || !own.decode) return own;
  const auto [entry, is_new] = labelling_->plans.try_emplace(&own, own);
  Plan& labelled = entry->second;
  if (is_new) {
    labelled.make_decoder = [&own, &photos = labelling_->gallery](const Recipe& recipe) {
      return with_matches(own.make_decoder(recipe), photos, recipe.top_k.value_or(5));
    };
    labelled.decode = labelled.make_decoder(own.recipe);
  }
  return labelled;
}

const Plan& LoadedModel::unlabelled_plan(const runtime::Target& target, runtime::Concurrency concurrency) {
  auto& plans = recipes_->plans;
  auto& told = loaded_->told;
  if (const auto made = plans.find(target.artifact); made != plans.end()) return made->second;
  Recipe recipe = stated(*target.artifact);
  if (!target.artifact->graph) {
    const auto executable =
        network().compile(target, {recipe.shape, recipe.outputs, concurrency, {}, data_inputs_of(recipe)});
    add_converted_recipe(recipe, target, *executable, plugins());
  }
  PlanRequest request{network(), target, concurrency, recipe, choose_task(plugins(), recipe)};
  if (may_be_misread(*target.artifact))
    request.stated = corrected_reading(request, with_recipe_beside(recipes_->given, *target.artifact));
  Plan plan = make_plan(request);
  if (!loaded_->has_told_of_padding) loaded_->has_told_of_padding = tell_of_padding(*target.artifact, plan);
  while (told.size() < plugins().size()) {
    auto host = std::make_unique<PluginHost>(plugins()[told.size()], plan.view, 0);
    if (const auto ready = host->owner().config().model_ready) host->check(ready(host.get()), "model_ready");
    told.push_back(std::move(host));
  }
  return plans.emplace(target.artifact, std::move(plan)).first->second;
}

const Plan& LoadedModel::plan(runtime::Concurrency concurrency) {
  const Plan* current = nullptr;
  network().attempt([&](const runtime::Target& target) { current = &plan(target, concurrency); });
  return *current;
}

std::vector<std::string> LoadedModel::object_labels(runtime::Concurrency concurrency) {
  const Plan& own = plan(concurrency);
  if (!finds_objects(own.recipe.task.value()) && !own.task.decodes) return {};
  std::vector<std::string> labels = own.recipe.labels;
  for (const Follower& follower : followers_)
    std::ranges::move(follower.loaded_model->object_labels(concurrency), std::back_inserter(labels));
  return labels;
}

ModelInfo LoadedModel::info() {
  runtime::Network& network = loaded_->network;
  ModelInfo info;
  network.attempt([&](const runtime::Target& target) {
    const runtime::Artifact& artifact = *target.artifact;
    const runtime::VariantKey key = stated_variant(artifact);
    info = {artifact.name, std::string(runtime::format_name(artifact.format))};
    if (artifact.graph) {
      const graph::Graph graph = runtime::edited_graph(artifact, key);
      info.inputs = graph.inputs();
      info.outputs = graph.outputs();
      info.layers = graph.layers();
      info.metadata = graph.metadata();
    }
    if (!artifact.graph || !key.outputs.empty()) {
      const auto executable = network.compile(target, key);
      info.inputs = executable->inputs;
      info.outputs = executable->outputs;
    }
  });
  return info;
}

}  // namespace inferry::predict
