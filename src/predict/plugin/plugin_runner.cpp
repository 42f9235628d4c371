#include "predict/plugin/plugin_runner.h"

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "families/recognition/competition.h"
#include "kernels/preprocess.h"
#include "predict/plugin/plugin_task.h"
#include "predict/runner.h"

namespace inferry::predict {
namespace {

class PluginRunner : public Runner {
 public:
  PluginRunner(RunnerContext& context, const runtime::Target& on, const Plan& its)
      : Runner(context, on, its) {
    if (!context.plugin_task) context.plugin_task = std::make_shared<PluginTask>(plan, context.worker);
  }

  void warm_up() override { whole_model(picture_port(plan.ports) != nullptr && !plan.task.prepares); }

  void prepare(Item& item) override {
    if (!plan.task.prepares) return Runner::prepare(item);
    const Input& input = item.job->input;
    if (const std::optional<Rect>& region = item.job->region) {
      const Size size{region->width, region->height};
      item.transform = ImageTransform::stretch(size, size).within(input.picture.upright_size(), *region);
      item.cut = input;
      item.cut->picture = kernels::to_upright_rgb(input.picture, item.transform);
    }
    item.tensors = assign_to_ports(plan.ports, context_.plugin_task->preprocess(seen(item)), false);
    for (std::size_t i = 0; i < plan.ports.size(); ++i) {
      const Port& port = plan.ports[i];
      if (item.tensors[i].data != nullptr || port.has_preset()) continue;
      fail_usage(
          "the plugin's preprocess did not fill the input \"{}\" ({}); have it call input_buffer for that",
          port.info.name, describe(port.info));
    }
  }

  void decode(const Item& item, std::span<const Tensor> outputs, Result& result) override {
    if (!plan.task.decodes) return Runner::decode(item, outputs, result);
    const Frame& picture = item.job->input.picture;  // A tensor may stand in for it.
    const PluginPixels pixels{item.has_picture || item.cut ? &item.transform : nullptr,
                              picture.empty() ? item.transform.picture : picture.upright_size()};
    context_.plugin_task->decode(seen(item), outputs, pixels, result);
    const auto select = [&](const Plan& by, Result& found) {
      select_from_plugin(by.recipe, item.asked ? 1 : context_.least_conf, found);
      if (pixels.transform == nullptr) return;
      for (Detection& detection : found.detections)
        detection.box = pixels.transform->to_picture(detection.box);
    };
    if (item.unselective != nullptr) {  // A plugin may keep state, so it decodes only once.
      Result all{.detections = result.detections};
      select(*item.unselective, all);
      item.job->candidates = std::move(all.detections);
    }
    select(plan_for(item), result);
  }

 private:
  static const Input& seen(const Item& item) { return item.cut ? *item.cut : item.job->input; }
};

/// A plugin may name what it finds, so a class that the labels lack is no error.
void warn_of_unknown_classes(const Recipe& recipe) {
  for (const std::string& wanted : recipe.classes) {
    const auto is_it = [&](const std::string& label) { return lower(label) == lower(wanted); };
    if (recipe.labels.empty() || parse_number<int>(wanted) || std::ranges::any_of(recipe.labels, is_it))
      continue;
    log::warning("--classes: \"{}\" is not among the labels, so it is found only if the plugin names it; {}",
                 wanted, suggest(wanted, recipe.labels));
  }
}

}  // namespace

TaskChoice choose_task(const Plugins& plugins, const Recipe& stated) {
  std::vector<TaskChoice> fitting;
  std::vector<std::string> names;
  for (const auto& plugin : plugins) {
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

void recognise_for_plugin(const families::ModelFacts& facts, const Recipe& stated, Recipe& recipe) {
  // A plugin sees the whole short side, unless told otherwise.
  const std::optional<float> crop = recipe.crop;
  recipe.task.reset();
  try {
    families::recognise(facts, recipe);
  } catch (const Error& error) {
    log::debug("the plugin reads outputs that inferry could not: {}", error.what());
  }
  recipe.task = TaskKind::custom;
  recipe.crop = crop;
  replace_selection(recipe, stated);
  warn_of_unknown_classes(recipe);
}

void attach_plugin(const families::ModelFacts& facts, const runtime::Target& target, Plan& plan) {
  const TaskChoice& task = plan.task;
  if (task.prepares && finds_objects(plan.recipe.task.value())) {
    fail("plugin {} prepares its pictures, so only it knows where the boxes lie; give its task a decode too",
         task.plugin->name());
  }
  if (task.table != nullptr) plan.make_runner = new_runner<PluginRunner>;
  plan.view.runtime = target.name;
  for (const Port& port : plan.ports) {
    TensorInfo& item = plan.view.inputs.emplace_back(port.info);
    if (port.role == Port::Role::picture && plan.recipe.size)
      item.shape = picture_shape(item, 1, *plan.recipe.size);
    if (port.batch_axis) item.shape[*port.batch_axis] = 1;
  }
  plan.view.outputs =
      outputs_for_plugin(facts, task.decodes ? task.plugin->needs().outputs : INFERRY_OUTPUTS_NATIVE);
}

}  // namespace inferry::predict
