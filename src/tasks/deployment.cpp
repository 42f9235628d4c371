#include "tasks/deployment.h"

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "tasks/recipe_keys.h"

namespace inferry::tasks {

namespace {

/// An engine's recipe, without how it reads outputs where the user now asks for others, or for a plugin's
/// way.
Recipe stored_recipe(const runtime::Artifact& artifact, const Recipe& stated, const Plugins& plugins) {
  Recipe recipe = recipe_from(Setting::parse(artifact.engine->recipe, artifact.path));
  const auto decodes = [](const auto& plugin) {
    return std::ranges::any_of(plugin->tasks(),
                               [](const inferry_task* task) { return task->decode != nullptr; });
  };
  if ((!stated.outputs.empty() && stated.outputs != recipe.outputs) ||
      std::ranges::any_of(plugins, decodes)) {
    recipe.task.reset();
    recipe.head.reset();
    recipe.activation.reset();
  }
  return recipe;
}

}  // namespace

Deployment::Deployment(std::vector<runtime::Artifact> artifacts, const ModelOptions& options)
    : plugins_(Plugin::load_all(options.plugins, options.settings)),
      network_(std::move(artifacts), options, plugins_) {
  for (const runtime::Artifact& artifact : network_.artifacts()) {
    Recipe& recipe = stated_[&artifact] = options.recipe;
    const fs::path beside = fs::path(artifact.path).replace_extension(".toml");
    if (!artifact.path.empty() && is_file(beside)) {
      log::debug("reading the recipe {}", beside.string());
      fill_from(recipe, Recipe::read(beside));
    }
    if (artifact.engine) fill_from(recipe, stored_recipe(artifact, recipe, plugins_));
    // A wrong name is told now, and not blamed on a runtime later.
    if (artifact.graph && (!recipe.shape.empty() || !recipe.outputs.empty())) {
      runtime::edited_graph(artifact, {recipe.shape, recipe.outputs});
    }
  }
}

TaskChoice Deployment::choose_task(const Recipe& stated) const {
  std::vector<TaskChoice> fitting;
  std::vector<std::string> names;
  for (const auto& plugin : plugins_) {
    for (const inferry_task* table : plugin->tasks()) {
      names.emplace_back(table->name);
      const bool decodes =
          table->decode != nullptr && stated.task.value_or(TaskKind::custom) == TaskKind::custom;
      if (stated.plugin_task.value_or(table->name) == table->name)
        fitting.push_back({plugin, table, table->preprocess != nullptr, decodes});
    }
  }
  if (fitting.size() > 1)
    fail_usage("the plugins have the tasks {}; choose one with --plugin-task", join(names));
  if (fitting.empty() && stated.plugin_task) {
    fail_usage("no plugin has the task \"{}\"; {}", *stated.plugin_task,
               names.empty() ? "load the one that does with -p" : suggest(*stated.plugin_task, names));
  }
  if (stated.task == TaskKind::custom && (fitting.empty() || !fitting[0].decodes)) {
    fail_usage("the task \"custom\" needs a plugin that decodes; load it with -p");
  }
  return fitting.empty() || !(fitting[0].prepares || fitting[0].decodes) ? TaskChoice{} : fitting[0];
}

const Plan& Deployment::plan(const runtime::Target& target, runtime::Concurrency concurrency) {
  const std::lock_guard lock(mutex_);
  if (const auto made = plans_.find(target.artifact); made != plans_.end()) return made->second;
  const Recipe& recipe = stated(*target.artifact);
  Plan plan = make_plan({network_, target, concurrency, recipe, choose_task(recipe)});
  while (told_.size() < plugins_.size()) {
    auto host = std::make_unique<PluginHost>(plugins_[told_.size()], plan.view, 0);
    if (const auto ready = host->owner().config().model_ready) host->check(ready(host.get()), "model_ready");
    told_.push_back(std::move(host));
  }
  return plans_.emplace(target.artifact, std::move(plan)).first->second;
}

const Plan& Deployment::plan(runtime::Concurrency concurrency) {
  const Plan* current = nullptr;
  network_.attempt([&](const runtime::Target& target) { current = &plan(target, concurrency); });
  return *current;
}

}  // namespace inferry::tasks
