#include "verify/one_model.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/log.h"
#include "families/decoding/selection.h"
#include "inferry/task.h"
#include "verify/side_by_side.h"

namespace inferry::verification {
namespace {

constexpr std::size_t listed_worst = 5;

/// A runtime that stood in for the one in question would agree, and prove nothing.
void refuse_stand_in(Side& target) {
  runtime::Network& network = target.network();
  const RuntimeChoice choice = network.choice();
  const std::vector<std::string>& named = network.options().runtimes;
  const bool was_named = !named.empty() && named[0] != "auto";
  const bool is_plain_onnx = network.artifacts().size() == 1 && !target.artifact().engine;
  if (choice.rejected.empty() || (!was_named && (is_plain_onnx || !target.artifact().graph))) return;
  fail("{}: {} cannot run it here, so there is nothing to check: {}; to check {} instead, name that with -r",
       network.artifacts()[0].name, choice.rejected[0].runtime, choice.rejected[0].reason, choice.runtime);
}

/// What makes the target choose among its results as a saved reference did.
Recipe selecting_as(const Recipe& saved, const Recipe& stated) {
  Recipe selection = selection_of(saved);
  if (stated.conf.value_or(saved.conf.value_or(0)) != saved.conf.value_or(0) ||
      stated.iou.value_or(saved.iou.value_or(0)) != saved.iou.value_or(0))
    log::info("the reference was saved with another conf or iou, and those are used for the target too");
  if (!stated.classes.empty() && saved.classes.empty())
    fail_usage("the reference was saved for all classes; leave out --classes, or save it again with that");
  selection.classes.clear();
  for (const int number : families::class_numbers("classes", saved.classes, saved.labels, 0))
    selection.classes.push_back(std::to_string(number));
  // Boxes alone are also what a model with masks or keypoints can be read for.
  if (task_info(saved.task.value()).fields == ResultField::detections) selection.task = saved.task;
  return selection;
}

void check_tasks(const Side& target, Reference& reference) {
  const TaskKind its = target.recipe().task.value();
  const TaskKind right = reference.recipe().task.value();
  if (its == right) return;
  fail_usage("{} is read for the task {} and {} for {}, so their results cannot be compared; give --task",
             target.name(), task_info(its).name, reference.record().model, task_info(right).name);
}

void warn_if_it_is_its_own_reference(Side& target, Reference& reference) {
  if (target.artifact().graph && !target.artifact().engine && !target.is_specialised() &&
      target.runtime_name() == reference.record().runtime &&
      target.recipe().to_toml() == reference.recipe().to_toml()) {
    log::warning(
        "both sides are this file, run and read alike, so they can hardly differ; name another runtime with "
        "-r, or the original model with --reference");
  }
}

void run_both(const Samples& samples, Comparison& comparison) {
  auto& [target, reference, conf, tolerance, cases] = comparison;
  for (const Sample& sample : samples) {
    const Answer* wanted = reference.answer(sample);
    if (wanted == nullptr && sample.crop != 0) continue;
    if (wanted == nullptr) {
      fail_usage(
          "{}: the saved reference has no answer for {}; give the files that it was saved for, or save it "
          "again",
          sample.source, sample.frame > 0 ? fmt::format("its frame {}", sample.frame) : "it");
    }
    if (!wanted->error.empty())
      fail("the reference, {}, fails on {}", reference.record().model, wanted->error);
    for (const Tensor& output : wanted->result.outputs) {
      const std::vector<float> values = output.to_floats();
      if (!values.empty() && std::ranges::all_of(values, [](float value) { return std::isnan(value); }))
        fail("{}: the reference's \"{}\" is all NaN, which proves nothing; check the input", sample.source,
             output.name);
    }
    Case& one = cases.emplace_back(Case{&sample, wanted, target.as_deployed(sample)});
    one.agreement = compare(*wanted, one.target, conf);
    log::progress(
        {"verifying", "frames", static_cast<double>(cases.size()), static_cast<double>(samples.size())});
  }
  log::progress({.job = "verifying", .finished = true});
}

/// Less padding moves doubtful scores both ways, and is no fault. Where it might be what passes the limits,
/// the target is judged with the reference's padding.
void discount_padding(Comparison& comparison) {
  auto& [target, reference, conf, tolerance, cases] = comparison;
  const Agreement total = comparison.total();
  if (!target.drops_padding() || total.is_within(tolerance) || !total.is_within(2 * tolerance)) return;
  log::info(
      "as it runs, with less padding, the target's agreement is {:.2f} and its score drift {:.2f}; the "
      "figures below are with the reference's padding",
      total.matched.value(), total.score_drift.value());
  for (Case& one : cases) {
    one.target = target.answer(*one.sample);
    one.agreement = compare(*one.reference, one.target, conf);
  }
}

Verification report_on(const Comparison& comparison, std::span<const Case* const> worst) {
  const auto& [target, reference, conf, tolerance, cases] = comparison;
  const Agreement total = comparison.total();
  Verification report{.target = {target.name(), target.runtime_name()},
                      .reference = {reference.record().model, reference.record().runtime},
                      .failed = total.failures,
                      .tolerance = tolerance,
                      .figures = total.figures(tolerance)};
  for (const Case& one : cases) ++(one.sample->crop == 0 ? report.inputs : report.crops);
  if (report.figures.empty() && report.failed == 0)
    fail(
        "neither side finds anything in these inputs, so they prove nothing; give pictures of what the model "
        "knows, or a lower --conf");
  for (const Case* one : worst)
    report.worst.push_back(
        {one->sample->source, one->sample->frame, one->agreement.difference.value(), one->target.error});
  return report;
}

}  // namespace

Verified verify_one(const predict::LoadedModel& model, const Samples& samples, std::optional<Record> saved,
                    const VerifyOptions& options, double tolerance) {
  predict::LoadedModel alone = model.with_followers({});
  std::optional<Reference> reference;
  if (saved) {
    reference.emplace(std::move(*saved));
    alone = alone.with_recipe(selecting_as(reference->recipe(), alone.options().recipe));
  }
  Side side(alone);
  refuse_stand_in(side);
  try {
    if (!reference) reference.emplace(side, options);
  } catch (const Error&) {
    // A model with this fault is no reference for itself, and needs none to show it.
    const auto crushed =
        options.reference.empty() ? crushed_scores(side, side.outputs_for(samples[0])) : std::nullopt;
    if (!crushed) throw;
    return {{.target = {side.name(), side.runtime_name()}, .tolerance = tolerance, .findings = {*crushed}}};
  }
  check_tasks(side, *reference);
  if (options.reference.empty() && options.save.empty()) warn_if_it_is_its_own_reference(side, *reference);

  Comparison comparison{side, *reference, side.recipe().conf.value_or(0), tolerance};
  run_both(samples, comparison);
  discount_padding(comparison);
  std::vector<const Case*> worst = comparison.worst_first();
  std::erase_if(worst, [](const Case* one) { return one->sample->crop != 0; });
  worst.resize(std::min(worst.size(), listed_worst));
  Verification report = report_on(comparison, worst);
  if (!options.save.empty()) complete_record(comparison);

  if (options.layers) report.layers = compare_layers(*reference->side(), side, *worst[0]->sample);
  report.findings = diagnose(comparison);
  report.agrees = report.findings.empty();
  if (!options.worst_folder.empty()) write_side_by_side(options.worst_folder, worst, comparison);
  return {std::move(report), std::move(reference->record())};
}

}  // namespace inferry::verification
