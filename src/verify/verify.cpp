#include "inferry/verify.h"

#include <algorithm>
#include <cmath>

#include "api/model_access.h"
#include "core/error.h"
#include "core/log.h"
#include "families/decoding/selection.h"
#include "inferry/task.h"
#include "verify/side_by_side.h"

namespace inferry {
namespace {

using namespace verification;

constexpr int usual_max_frames = 50;
constexpr std::size_t listed_worst = 5;

void check_options(const VerifyOptions& options, bool is_saved) {
  if (options.tolerance && !(*options.tolerance >= 0 && *options.tolerance < 1))
    fail_usage("the tolerance is a share, from 0 to below 1; the default is 0.2");
  if (options.max_frames < 0)
    fail_usage("max_frames cannot be {}; use 0 for the default", options.max_frames);
  if (is_saved && (options.layers || !options.save.empty() || !options.reference_recipe.to_toml().empty())) {
    fail_usage(
        "{}: it holds answers, and --layers, --save and --reference-recipe need the reference itself; give "
        "its ONNX model",
        options.reference.string());
  }
  if (is_folder(options.save))
    fail_usage("{}: it is a folder; --save takes a file, such as reference.json", options.save.string());
  if (!may_hold_record(options.save))
    fail_usage("{}: it is no saved reference, and would be overwritten; choose another name",
               options.save.string());
  if (options.worst_folder.empty()) return;
  if (is_file(options.worst_folder) ||
      (!is_folder(options.worst_folder) && options.worst_folder.has_extension()) ||
      options.worst_folder == "-")
    fail_usage("{}: the worst pictures need a folder; give one, such as worst/",
               options.worst_folder.string());
  create_folders(options.worst_folder);
}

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

Verification verify(const Model& target, const std::vector<std::string>& sources,
                    const VerifyOptions& options) {
  const bool is_saved = is_record(options.reference);
  check_options(options, is_saved);
  auto loaded_model = detail::ModelAccess::loaded_model(target);
  if (!loaded_model.followers().empty())
    fail_usage("a cascade is verified one model at a time; give each on its own");

  std::optional<Reference> reference;
  if (is_saved) {
    reference.emplace(read_record(options.reference));
    loaded_model = loaded_model.with_recipe(selecting_as(reference->recipe(), loaded_model.options().recipe));
  }
  const int max_frames = options.max_frames > 0 ? options.max_frames
                         : is_saved             ? reference->record().max_frames
                                                : usual_max_frames;
  Samples samples =
      read_samples(sources, target, max_frames, is_saved ? reference->answered() : std::set<std::string>());
  Samples crops = crops_of(samples);
  // Crops of one picture share its luck, so they do not average the noise away as other pictures would.
  const double tolerance = options.tolerance.value_or(crops.empty() ? 0.2 : 0.25);
  std::ranges::move(crops, std::back_inserter(samples));

  Side side(loaded_model);
  refuse_stand_in(side);
  try {
    if (!is_saved) reference.emplace(side, options);
  } catch (const Error&) {
    // A model with this fault is no reference for itself, and needs none to show it.
    const auto crushed =
        options.reference.empty() ? crushed_scores(side, side.outputs_for(samples[0])) : std::nullopt;
    if (!crushed) throw;
    return {.target = {side.name(), side.runtime_name()}, .tolerance = tolerance, .findings = {*crushed}};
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
  if (!options.save.empty()) {
    complete_record(comparison);
    reference->record().max_frames = max_frames;
    write_record(options.save, reference->record());
  }

  if (options.layers) report.layers = compare_layers(*reference->side(), side, *worst[0]->sample);
  report.findings = diagnose(comparison);
  report.agrees = report.findings.empty();
  if (!options.worst_folder.empty()) write_side_by_side(options.worst_folder, worst, comparison);
  return report;
}

}  // namespace inferry
