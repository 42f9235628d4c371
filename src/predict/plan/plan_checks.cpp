#include "predict/plan/plan_checks.h"

#include <algorithm>

#include "core/data/tensor.h"
#include "core/error.h"
#include "core/log.h"

namespace inferry::predict {
namespace {

/// The real values of an 8-bit tensor.
struct Range {
  float low;
  float step;

  float high() const { return low + 255 * step; }
};

std::optional<Range> range_of(DataType type, Quantization quantization) {
  if (type != DataType::uint8 && type != DataType::int8) return std::nullopt;
  const int least = type == DataType::int8 ? -128 : 0;
  return Range{(static_cast<float>(least) - static_cast<float>(quantization.zero_point)) * quantization.scale,
               quantization.scale};
}

/// Of the input itself, or of what the graph quantizes it to at once.
std::optional<Range> range_of_input(const runtime::Artifact& artifact, const TensorInfo& input) {
  if (!is_float(input.type)) return range_of(input.type, input.quantization.value_or(Quantization{}));
  if (!artifact.graph) return std::nullopt;
  for (const Layer& layer : artifact.graph->layers()) {
    if (layer.op != "QuantizeLinear" || layer.inputs.size() != 3 || layer.inputs[0] != input.name) continue;
    const std::optional<Tensor> scale = artifact.graph->weight(layer.inputs[1]);
    const std::optional<Tensor> zero = artifact.graph->weight(layer.inputs[2]);
    if (!scale || !zero || scale->element_count() != 1 || zero->element_count() != 1) break;
    if (size_of(zero->type) != 1) break;
    return range_of(zero->type, {scale->to_floats()[0], static_cast<std::int32_t>(zero->to_floats()[0])});
  }
  return std::nullopt;
}

}  // namespace

void check_size_runs(Prober& prober, const families::ModelFacts& facts, std::string_view failure) {
  const Size own = size_of_picture(facts.picture.value());
  const Size size = facts.size;
  if (facts.has_open_size || own == size) return;
  if (own.width > 0 && own.height > 0) {
    fail(
        "it was exported for {}x{} and does not run at {}x{}; export it at that size, or with dynamic axes "
        "({})",
        own.width, own.height, size.width, size.height, failure);
  }
  if (!facts.traits.dataflow) return;
  const int multiple = prober.side_multiple().value_or(1);
  if (size.width % multiple != 0 || size.height % multiple != 0)
    fail("it does not run at {}x{}; give --size sides that are multiples of {}", size.width, size.height,
         multiple);
}

void check_grid(const runtime::Artifact& artifact, const Plan& plan) {
  if (!artifact.graph || !plan.decode || !plan.recipe.size) return;
  const TensorInfo& picture = picture_port(plan.ports)->info;
  const std::vector<TensorInfo> inputs = artifact.graph->inputs();
  const TensorInfo* exported = find_named(inputs, picture.name);
  if (exported == nullptr || exported->shape.size() != 4) return;
  const Size own = size_of_picture({.shape = exported->shape, .layout = picture.layout});
  const Size size = plan.recipe.size.value();
  const auto cells = [](int pixels) { return (std::int64_t{pixels} + 31) / 32; };
  if (own.width <= 0 || own.height <= 0 || cells(own.width) == cells(size.width) ||
      cells(own.width) * cells(own.height) != cells(size.width) * cells(size.height)) {
    return;
  }
  fail_usage(
      "it was exported for {0}x{1}, and would give wrong answers at {2}x{3}; --size is WIDTHxHEIGHT, so give "
      "{0}x{1} or leave it out",
      own.width, own.height, size.width, size.height);
}

void fit_input_range(const PlanRequest& request, bool is_normalisation_known, Plan& plan) {
  const runtime::Artifact& artifact = *request.target.artifact;
  const TensorInfo& input = picture_port(plan.ports)->info;
  const std::optional<Range> range = range_of_input(artifact, input);
  if (!range || !(range->step > 0)) return;

  Recipe& recipe = plan.recipe;
  float low = std::numeric_limits<float>::infinity();
  float high = -low;
  for (std::size_t channel = 0; channel < 3; ++channel) {
    for (const float level : {0.0F, 255.0F}) {
      const float value = (level - recipe.mean.value()[channel]) / recipe.std.value()[channel];
      low = std::min(low, value);
      high = std::max(high, value);
    }
  }
  // Calibration may leave out a little at either end.
  const float held = std::min(high, range->high()) - std::max(low, range->low);
  const bool is_clipped = held < 0.9F * (high - low);
  if (!is_clipped && held >= 16 * range->step) return;

  const float mean = 0 - range->low / range->step;
  const float deviation = 1 / range->step;
  const log::Mute mute(request.is_for_recipe);
  if (!is_normalisation_known && !is_float(input.type)) {
    log::info("{}: its input holds values from {:.3g} to {:.3g}, so it gets plain pixels instead",
              artifact.name, range->low, range->high());
    recipe.mean = {mean, mean, mean};
    recipe.std = {deviation, deviation, deviation};
    return;
  }
  log::warning(
      "{}: its 8-bit input holds values from {:.3g} to {:.3g}, so the recipe's, from {:.3g} to {:.3g}, {}; "
      "check --mean and --std (--mean {:.4g} --std {:.4g} would fill it)",
      artifact.name, range->low, range->high(), low, high,
      is_clipped ? "are clipped" : "keep only a few levels", mean, deviation);
}

float crushed_score_step(const families::ModelFacts& facts, const Plan& plan) {
  if (!plan.decode || !finds_objects(plan.recipe.task.value())) return 0;
  const std::vector<Tensor>& outputs = facts.outputs;
  const auto is_table = [](const Tensor& output) { return output.shape.size() == 3; };
  if (std::ranges::count_if(outputs, is_table) != 1) return 0;
  const Tensor& table = *std::ranges::find_if(outputs, is_table);
  // A quantized output has its steps even if it is then given as floats.
  const auto dequantized = facts.traits.steps.find(table.name);
  float step = dequantized == facts.traits.steps.end() ? 0 : dequantized->second;
  if (table.quantization && !is_float(table.type)) step = table.quantization->scale;
  const bool is_alone = outputs.size() == 1 || (outputs.size() == 2 && outputs[1].shape.size() == 4);
  return is_alone && step > 0.5F ? step : 0;
}

void warn_of_crushed_scores(const PlanRequest& request, const Plan& plan) {
  const runtime::Artifact& artifact = *request.target.artifact;
  const bool might_be_cut = artifact.graph && request.network.options().as_exported;
  log::warning(
      "{}: as exported, its scores share one quantization scale with its boxes, and so move in steps of "
      "{:.2g}; {}",
      artifact.name, plan.score_step,
      plan.specialisation ? "it is cut before that, which mends them"
      : might_be_cut      ? "leave out --as-exported, so that it can be cut before that"
                     : "they mean nothing, so convert it again with boxes and scores as separate outputs");
}

}  // namespace inferry::predict
