#include "predict/asked.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "config/option_table.h"
#include "config/recipe_keys.h"
#include "core/error.h"
#include "predict/plugin/plugin_runner.h"

namespace inferry::predict {
namespace {

auto selection_of(const Recipe& recipe) {
  return std::tie(recipe.conf, recipe.iou, recipe.agnostic, recipe.classes, recipe.max_detections,
                  recipe.top_k);
}

Plan with_selection(Plan plan, const Recipe& selection) {
  replace_selection(plan.recipe, selection);
  if (plan.decode) plan.decode = plan.make_decoder(plan.recipe);
  if (plan.specialisation) {
    plan.specialisation =
        Specialisation(plan.specialisation->record(), plan.recipe, picture_port(plan.ports)->info);
  }
  return plan;
}

/// It runs the whole graph, and gives every output.
Plan undecoded(Plan plan) {
  const auto states = std::ranges::count(plan.ports, Port::Role::state, &Port::role);
  plan.read_outputs.resize(plan.read_outputs.size() + static_cast<std::size_t>(states));
  std::iota(plan.read_outputs.begin(), plan.read_outputs.end(), std::size_t{0});
  if (plan.specialisation) {  // Only the cut graph runs at another size.
    const Size saved = size_of_picture(picture_port(plan.ports)->info);
    if (saved.width > 0 && saved.height > 0) plan.recipe.size = saved;
  }
  plan.recipe.task = TaskKind::raw;
  plan.decode = nullptr;
  plan.specialisation.reset();
  plan.unread.clear();
  plan.task = {};
  return plan;
}

}  // namespace

void check_asked(const Recipe& asked) {
  constexpr std::array<std::string_view, 7> open{"conf",           "iou",   "agnostic", "classes",
                                                 "max_detections", "top_k", "task"};
  for (const OptionRow& row : option_table()) {
    if (row.is_set == nullptr || !row.is_set(asked) || std::ranges::count(open, row.key) > 0) continue;
    fail_usage("a request cannot set {}; it may set {}", row.key, fmt::join(open, ", "));
  }
  constexpr std::size_t most_classes = 2000;
  if (asked.classes.size() > most_classes)
    fail_usage("a request may name at most {} classes; leave out classes to get all", most_classes);
  check_values(asked);
}

Recipe unselective(Recipe recipe) {
  recipe.conf = std::min(recipe.conf.value_or(0), least_believed_score);
  recipe.iou = std::max(recipe.iou.value_or(1), 0.7F);
  recipe.agnostic = false;
  recipe.classes.clear();
  recipe.max_detections = 1'000'000;
  return recipe;
}

Runners::Runners(RunnerContext& context, const runtime::Target& target, const Plan& own)
    : context_(context), own_(own) {
  if (finds_objects(own.recipe.task.value()) && own.recipe.conf > context.least_conf) {
    Recipe lower = own.recipe;
    lower.conf = context.least_conf;
    reaching_ = with_selection(own, lower);
  }
  usual_ = own.make_runner(context, target, reaching_ ? *reaching_ : own);
}

Runner& Runners::raw() {
  if (!raw_) raw_ = new_runner<Runner>(context_, usual_->target, raw_plan_.emplace(undecoded(own_)));
  return *raw_;
}

std::shared_ptr<const Plan> Runners::plan_for(const Recipe& asked) {
  Recipe wanted = asked;
  Recipe usual;
  replace_selection(usual, own_.recipe);
  fill_from(wanted, usual);
  if (selection_of(wanted) == selection_of(usual)) return {std::shared_ptr<void>(), &own_};
  if (!last_asked_ || selection_of(last_asked_->recipe) != selection_of(wanted))
    last_asked_ = std::make_shared<const Plan>(with_selection(own_, wanted));
  return last_asked_;
}

Item Runners::item_for(Job& job) {
  Item item{.job = &job, .runner = usual_.get()};
  const TaskKind task = own_.recipe.task.value();
  if (job.asked != nullptr) check_asked(*job.asked);
  if (job.wants_raw()) {
    if (own_.task.prepares && job.input.tensors.empty())
      fail_usage("a plugin prepares this model's inputs, so the task raw takes only tensors");
    item.runner = &raw();
    item.alone = !own_.recipe.feedback.empty();  // A state's batch may lie along any axis.
    return item;
  }
  if (job.asked != nullptr) {
    if (job.asked->task.value_or(task) != task)
      fail_usage("the model's task is {}; a request may only change it to raw", task_info(task).name);
    item.asked = plan_for(*job.asked);
  }
  if (!job.also_report.empty() && (finds_objects(task) || own_.task.decodes)) {
    if (!unselective_) {
      Recipe all = unselective(own_.recipe);
      all.conf = std::min(*all.conf, context_.least_conf);
      unselective_ = with_selection(own_, all);
    }
    item.unselective = &*unselective_;
  }
  return item;
}

}  // namespace inferry::predict
