#include "verify/sides/reference.h"

#include <utility>

#include "config/recipe_keys.h"
#include "core/error.h"
#include "core/log.h"
#include "runtime/registry.h"

namespace inferry::verification {
namespace {

using runtime::Artifact;

Artifact own_onnx(Side& target) {
  for (Artifact artifact : target.network().artifacts()) {
    if (!has_whole_graph(artifact)) continue;
    artifact.engine.reset();
    return artifact;
  }
  fail_usage(
      "{}: it holds no ONNX model to compare with; give the one that it was made from, or answers from "
      "--save, with --reference",
      target.name());
}

/// What the user says of the target's input holds for its own ONNX model too, unless that model says
/// otherwise: then the difference is what is being tested.
Recipe input_keys_for_own(const Recipe& stated, const Artifact& onnx) {
  const log::Mute mute(true);
  const families::Metadata metadata = predict::metadata_of(onnx);
  if (metadata.from_ultralytics) return {.shape = stated.shape};
  Recipe told = metadata.recipe;
  if (const fs::path beside = fs::path(onnx.path).replace_extension(".toml");
      !onnx.path.empty() && is_file(beside))
    fill_from(told, Recipe::read(beside));
  const auto unless = [](const auto& value, bool is_told) {
    return is_told ? std::remove_cvref_t<decltype(value)>{} : value;
  };
  const bool fits = told.resize || told.crop;
  const bool is_cut = !stated.outputs.empty();
  return {.resize = unless(stated.resize, fits),
          .align = unless(stated.align, told.align.has_value()),
          .pad = unless(stated.pad, told.pad.has_value()),
          .crop = unless(stated.crop, fits),
          .antialias = unless(stated.antialias, told.antialias || told.interpolation),
          .color = unless(stated.color, told.color || told.std),
          .mean = unless(stated.mean, told.mean.has_value()),
          .std = unless(stated.std, told.std.has_value()),
          .layout = stated.layout,
          .head = stated.head,
          .activation = unless(stated.activation, told.activation || is_cut),
          .anchors = unless(stated.anchors, !told.anchors.empty() || is_cut),
          .shape = stated.shape,
          .interpolation = unless(stated.interpolation, told.antialias || told.interpolation)};
}

bool takes_any_size(const Artifact& artifact) {
  if (!artifact.graph) return false;
  const auto ports = predict::ports_of(artifact.graph->inputs(), artifact.graph->outputs(), {});
  const predict::Port* picture = predict::picture_port(ports);
  return picture != nullptr && predict::size_of_picture(picture->info).width < 0;
}

Recipe recipe_for(const Artifact& artifact, Side& target, const VerifyOptions& options) {
  const Recipe& stated = target.stated();
  Recipe recipe = options.reference_recipe;
  fill_from(recipe, selection_of(stated));
  fill_from(recipe, {.task = stated.task,
                     .labels = stated.labels,
                     .feedback = stated.feedback,
                     .constants = stated.constants,
                     .sample_rate = stated.sample_rate,
                     .window = stated.window,
                     .hop = stated.hop,
                     .plugin_task = stated.plugin_task,
                     .keypoints = stated.keypoints});
  if (takes_any_size(artifact)) fill_from(recipe, {.size = target.recipe().size});
  // A fixed graph that runs at another size without being specialised can do so as the reference too.
  if (options.reference.empty() && !target.artifact().engine && !target.is_specialised())
    fill_from(recipe, {.size = stated.size});
  // Tensors are compared with their namesakes; results with those of the whole model.
  if (!target.is_decoded()) fill_from(recipe, {.outputs = stated.outputs});
  if (options.reference.empty()) fill_from(recipe, input_keys_for_own(stated, artifact));
  return recipe;
}

std::unique_ptr<Side> open_reference(Side& target, const VerifyOptions& options) {
  const std::vector<Artifact> artifacts =
      options.reference.empty() ? std::vector{own_onnx(target)} : Artifact::open(options.reference);
  ModelOptions opening = target.options();
  opening.runtimes.clear();
  if (artifacts[0].graph) opening.runtimes = {runtime::reference_runtime() + ":cpu"};
  opening.strict = false;
  opening.precision = Precision::float32;
  opening.as_exported = true;
  opening.recipe = recipe_for(artifacts[0], target, options);

  // Its own model would only repeat what was said of the target.
  const log::Mute mute(options.reference.empty());
  const predict::LoadedModel loaded_model(artifacts, opening);
  try {
    return std::make_unique<Side>(loaded_model);
  } catch (const Error& error) {
    log::debug("the reference is read as the target is, since {}", error.what());
  }
  try {
    Recipe as_target = opening.recipe;
    fill_from(as_target, {.task = target.recipe().task, .head = target.recipe().head});
    return std::make_unique<Side>(loaded_model.with_recipe(as_target));
  } catch (const Error& error) {
    fail(
        "the reference cannot be run or read; a .toml of its name beside it, or for the first model "
        "--reference-recipe FILE, gives it keys of its own: {}",
        error.what());
  }
}

std::unique_ptr<Side> specialised(Side& side) {
  return side.reopened([](ModelOptions& options) { options.as_exported = false; });
}

}  // namespace

bool has_anchors(const Recipe& recipe) {
  constexpr std::array heads{Head::yolov5, Head::yolov7, Head::yolov5face};
  return !recipe.anchors.empty() || std::count(heads.begin(), heads.end(), recipe.head) > 0;
}

Recipe selection_of(const Recipe& recipe) {
  return {.conf = recipe.conf,
          .iou = recipe.iou,
          .classes = recipe.classes,
          .max_detections = recipe.max_detections,
          .agnostic = recipe.agnostic.value_or(false)};
}

Reference::Reference(Side& target, const VerifyOptions& options) : side_(open_reference(target, options)) {
  if (side_->has_crushed_scores()) {
    const std::string name = side_->name();
    side_ = specialised(*side_);
    if (!side_->is_specialised()) {
      fail(
          "{}: its scores share one quantization scale with its boxes, so it is no reference; give the float "
          "model with --reference",
          name);
    }
    log::info("the reference, {}, is cut before the quantization that crushes its scores", name);
  }
  record_ = {side_->name(), side_->runtime_name(), side_->recipe()};
}

const Answer* Reference::answer(const Sample& sample, const std::string& fault, const Trial& trial) {
  std::map<std::string, Answer>& known = record_.answers[fault];
  if (const auto found = known.find(sample.id); found != known.end()) return &found->second;
  return side_ ? &known.emplace(sample.id, side_->answer(sample, trial)).first->second : nullptr;
}

std::set<std::string> Reference::answered(const std::string& fault) {
  std::set<std::string> ids;
  for (const auto& entry : record_.answers[fault]) ids.insert(entry.first);
  return ids;
}

const std::vector<float>& Reference::anchors() {
  if (!side_ || !has_anchors(recipe()) || std::exchange(has_sought_anchors_, true)) return record_.anchors;
  // Specialising measures those that a graph has in its tail.
  return record_.anchors = recipe().anchors.empty() ? specialised(*side_)->anchors() : recipe().anchors;
}

const std::optional<Overflow>& Reference::overflow(const Sample& sample) {
  if (!side_ || std::exchange(has_sought_overflow_, true)) return record_.overflow;
  try {
    record_.overflow = find_overflow(*side_, sample);
  } catch (const Error& error) {
    log::debug("the reference's layers cannot be measured: {}", error.what());
  }
  return record_.overflow;
}

}  // namespace inferry::verification
