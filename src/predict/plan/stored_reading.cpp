#include "predict/plan/stored_reading.h"

#include "config/recipe_keys.h"
#include "core/error.h"
#include "core/log.h"

namespace inferry::predict {
namespace {

Recipe apart_from_family(const Recipe& stored, bool has_exported_size) {
  return {.size = has_exported_size ? stored.size : std::nullopt,
          .layout = stored.layout,
          .labels = stored.labels,
          .shape = stored.shape,
          .feedback = stored.feedback,
          .constants = stored.constants,
          .keypoints = stored.keypoints};
}

/// Empty if the model is not read when only that is stated.
std::optional<Plan> read_afresh(PlanRequest request, const Recipe& stated) {
  request.stated = stated;
  request.task = {};
  request.is_for_recipe = true;
  try {
    const log::Mute mute(true);
    Plan plan = make_plan(request);
    if (plan.decode) return plan;
  } catch (const Error& error) {
    log::debug("its stored recipe cannot be checked: {}", error.what());
  }
  return std::nullopt;
}

/// Whether the outputs are of a family that the first release lacked, and the stored head decodes otherwise.
bool is_other_family(const Recipe& stored, const Recipe& fresh) {
  if (!fresh.head) return fresh.task != stored.task && fresh.task != TaskKind::classify;
  if (fresh.head <= Head::detr || fresh.head == stored.head) return false;
  switch (*fresh.head) {
    case Head::yolov7: return stored.head != Head::yolov5;
    case Head::ppyoloe:
    case Head::picodet: return stored.head != Head::yolov8;
    case Head::deepstream: return stored.head != Head::end2end;
    default: return true;
  }
}

/// Whether pictures get the first release's default, though the graph scales them itself or takes lines.
bool has_wrong_default(const Recipe& stored, const Plan& fresh) {
  const TensorInfo& picture = picture_port(fresh.ports)->info;
  const Recipe& its = fresh.recipe;
  if (!is_float(picture.type) || its.head != stored.head || its.head == Head::yolox || its.std == stored.std)
    return false;
  if (stored.std == families::unit_range().std) return its.std == std::array{1.0F, 1.0F, 1.0F};
  return stored.std == families::imagenet_range().std && stored.task == TaskKind::classify &&
         stored.resize == Resize::crop;
}

std::string flag_for(const Recipe& recipe) {
  return recipe.head ? fmt::format("--head {}", to_string(*recipe.head))
                     : fmt::format("--task {}", task_info(recipe.task.value()).name);
}

}  // namespace

bool may_be_misread(const runtime::Artifact& artifact) {
  // A specialised YOLO has been checked against its graph.
  return artifact.engine && !artifact.engine->is_read_by_evidence && artifact.graph &&
         artifact.engine->specialisation.empty();
}

Recipe corrected_reading(const PlanRequest& request, const Recipe& given) {
  const runtime::Artifact& artifact = *request.target.artifact;
  const Recipe& stored = request.stated;
  const bool is_named = given.head || given.task.value_or(TaskKind::detect) != TaskKind::detect;
  const bool is_decoded = stored.head || stored.task == TaskKind::classify;
  if (is_named || !is_decoded || !stored.size || !stored.outputs.empty() || request.task.prepares)
    return stored;
  const families::Metadata metadata = about(artifact.name, [&] { return metadata_of(artifact); });
  if (metadata.from_ultralytics) return stored;

  const Recipe kept = apart_from_family(stored, metadata.recipe.size.has_value());
  const std::optional<Plan> fresh = read_afresh(request, kept);
  if (!fresh) return stored;
  const bool is_misread = is_other_family(stored, fresh->recipe);
  if (!is_misread && (given.std || !has_wrong_default(stored, *fresh))) return stored;
  log::warning(
      "{}: an earlier release built it {}, so it is read anew; build it again, or give {} to keep that",
      artifact.name,
      is_misread ? fmt::format("with {}, but its model needs {}", flag_for(stored), flag_for(fresh->recipe))
                 : "with a mean and deviation that its model does not take",
      flag_for(stored));
  Recipe corrected = given;
  fill_from(corrected, kept);
  if (fresh->recipe.task == stored.task) {
    fill_from(corrected, {.conf = stored.conf,
                          .classes = stored.classes,
                          .max_detections = stored.max_detections,
                          .top_k = stored.top_k});
  }
  return corrected;
}

}  // namespace inferry::predict
