#include "tasks/deployment.h"

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "runtime/registry.h"
#include "tasks/recipe_keys.h"
#include "tasks/stored_recipe.h"

namespace inferry::tasks {

Deployment::Deployment(std::vector<runtime::Artifact> artifacts, const ModelOptions& options)
    : plugins_(Plugin::load_all(options.plugins, runtime::without_runtime_settings(options.settings))),
      network_(std::move(artifacts), options, plugins_) {
  for (const runtime::Artifact& artifact : network_.artifacts()) {
    Recipe& recipe = stated_[&artifact] = options.recipe;
    const fs::path beside = fs::path(artifact.path).replace_extension(".toml");
    if (!artifact.path.empty() && is_file(beside)) {
      log::debug("reading the recipe {}", beside.string());
      fill_from(recipe, Recipe::read(beside));
    }
    if (artifact.engine) add_engine_recipe(recipe, artifact, plugins_);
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

const Plan& Deployment::plan(const runtime::Target& target, runtime::Concurrency concurrency,
                             std::optional<float> conf) {
  const std::lock_guard lock(mutex_);
  const std::pair key{target.artifact, conf};
  if (const auto made = plans_.find(key); made != plans_.end()) return made->second;
  const log::Mute mute(conf.has_value());
  Recipe recipe = stated(*target.artifact);
  if (!target.artifact->graph) {
    const auto executable = network_.compile(target, {recipe.shape, recipe.outputs, concurrency});
    add_converted_recipe(recipe, *target.artifact, *executable, plugins_);
  }
  if (conf) recipe.conf = conf;
  Plan plan = make_plan({network_, target, concurrency, recipe, choose_task(recipe)});
  while (told_.size() < plugins_.size()) {
    auto host = std::make_unique<PluginHost>(plugins_[told_.size()], plan.view, 0);
    if (const auto ready = host->owner().config().model_ready) host->check(ready(host.get()), "model_ready");
    told_.push_back(std::move(host));
  }
  return plans_.emplace(key, std::move(plan)).first->second;
}

const Plan& Deployment::plan(runtime::Concurrency concurrency) {
  const Plan* current = nullptr;
  network_.attempt([&](const runtime::Target& target) { current = &plan(target, concurrency); });
  return *current;
}

}  // namespace inferry::tasks
