#include "predict/plan/stored_recipe.h"

#include <algorithm>

#include "config/recipe_keys.h"
#include "core/error.h"
#include "core/log.h"
#include "predict/plugin/plugin_runner.h"
#include "runtime/registry.h"

namespace inferry::predict {
namespace {

/// Leaves out how it reads outputs where the user now asks for others, or for a plugin's way.
void add_stored(Recipe& stated, Recipe stored, const Plugins& plugins) {
  const auto decodes = [](const auto& plugin) {
    return std::ranges::any_of(plugin->tasks(),
                               [](const inferry_task* task) { return task->decode != nullptr; });
  };
  const bool has_decoder = std::ranges::any_of(plugins, decodes);
  // A stored recipe is complete, so these may be the defaults of inferry's own decoder.
  if (has_decoder && stated.task.value_or(TaskKind::custom) == TaskKind::custom &&
      stored.task != TaskKind::custom)
    replace_selection(stored, {.classes = stored.classes, .agnostic = stored.agnostic});
  // Without `agnostic`, it is the first release's, which stored defaults that a plugin's task never got.
  if (stored.task == TaskKind::custom && !stored.agnostic) replace_selection(stored, {});
  if ((!stated.outputs.empty() && stated.outputs != stored.outputs) || has_decoder) {
    stored.task.reset();
    stored.head.reset();
    stored.activation.reset();
  }
  fill_from(stated, stored);
}

/// A model must not be able to read a file that the user did not name.
Recipe parse_stored(const std::string& text, const runtime::Artifact& artifact) {
  const Setting table = Setting::parse(text, artifact.path.empty() ? fs::path(artifact.name) : artifact.path);
  for (const Setting& setting : table.items) {
    if (setting.name() == "labels" && setting.kind == Setting::Kind::scalar)
      setting.expect("a list of names in a stored recipe");
  }
  return recipe_from(table);
}

/// Converters store any text, such as a version, which need not be a recipe.
std::optional<Recipe> recipe_in(const std::string& text, const runtime::Artifact& artifact) {
  if (text.empty()) return std::nullopt;
  try {
    return parse_stored(text, artifact);
  } catch (const Error& error) {
    if (text.find('=') == std::string::npos) {
      log::debug("{}: its custom string is no recipe: {}", artifact.name, text);
    } else {
      log::warning("{}: its custom string is passed over, for it is no recipe: {}", artifact.name,
                   error.what());
    }
    return std::nullopt;
  }
}

}  // namespace

void add_engine_recipe(Recipe& stated, const runtime::Artifact& artifact, const Plugins& plugins) {
  add_stored(stated, parse_stored(artifact.engine->recipe, artifact), plugins);
}

void add_converted_recipe(Recipe& stated, const runtime::Target& target,
                          const runtime::Executable& executable, const Plugins& plugins) {
  const runtime::Artifact& artifact = *target.artifact;
  const bool is_stated = stated.mean.value_or(std::array{0.F, 0.F, 0.F}) != std::array{0.F, 0.F, 0.F} ||
                         stated.std.value_or(std::array{1.F, 1.F, 1.F}) != std::array{1.F, 1.F, 1.F};
  if (auto stored = recipe_in(executable.recipe, artifact)) add_stored(stated, std::move(*stored), plugins);
  if (!executable.normalises) return;
  if (is_stated) {
    log::warning(
        "{} has its mean and deviation built in, so it gets plain pixels; if it was converted without them, "
        "add --set {}.input=float",
        artifact.name, runtime::runtime_of(target.name));
  }
  stated.mean.reset();
  stated.std.reset();
  stated.layout.reset();
}

}  // namespace inferry::predict
