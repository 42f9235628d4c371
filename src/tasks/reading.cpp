#include "tasks/reading.h"

#include <algorithm>

#include "core/log.h"
#include "core/tensor.h"
#include "tasks/labels.h"

namespace inferry::tasks {

std::span<const std::string> Evidence::origins(const TensorInfo& output) const {
  const auto found = traits.origins.find(output.name);
  return found == traits.origins.end() ? std::span<const std::string>() : found->second;
}

bool Evidence::comes_from(const TensorInfo& output, std::string_view op) const {
  const auto ops = origins(output);
  return !ops.empty() && std::ranges::all_of(ops, [&](const std::string& origin) { return origin == op; });
}

float Evidence::step_of(const TensorInfo& output) const {
  if (output.quantization && !is_float(output.type)) return output.quantization->scale;
  const auto found = traits.steps.find(output.name);
  return found == traits.steps.end() ? 0 : found->second;
}

Recipe unit_range() { return {.mean = {{0, 0, 0}}, .std = {{255, 255, 255}}}; }

Recipe imagenet_range() {
  return {.mean = {{123.675F, 116.28F, 103.53F}}, .std = {{58.395F, 57.12F, 57.375F}}};
}

void settle_labels(const Evidence& evidence, std::size_t classes, Recipe& recipe) {
  if (recipe.labels.empty() && classes == 1 && recipe.keypoints == std::array{17, 3}) {
    recipe.labels = {"person"};
    log::info("{} does not name its class, and has as many keypoints as COCO's people; --labels changes that",
              evidence.model);
  }
  if (recipe.labels.empty() && finds_objects(recipe.task.value())) {
    recipe.labels = coco_labels(classes);
    if (!recipe.labels.empty()) {
      log::info("{} names none of its {} classes, so COCO's names are used; --labels changes that",
                evidence.model, classes);
    }
  }
  if (classes != 0 && !evidence.model.empty() && !recipe.labels.empty() && recipe.labels.size() != classes) {
    log::warning("{} has {} classes, but there are {} labels, so names may be wrong; check --labels",
                 evidence.model, classes, recipe.labels.size());
  }
}

}  // namespace inferry::tasks
