#include "verify/diagnosis/symptoms.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "inferry/task.h"

namespace inferry::verification {
namespace {

bool are_finite(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

/// The least distance between two of its values, if some are as large as pixels; else 0.
float step_among_pixels(std::vector<float> values) {
  if (values.empty() || !are_finite(values) || std::ranges::max(values) < 32) return 0;
  std::ranges::sort(values);
  float step = 0;
  for (std::size_t i = 1; i < values.size(); ++i) {
    const float gap = values[i] - values[i - 1];
    if (gap > 0 && (step == 0 || gap < step)) step = gap;
  }
  return step;
}

}  // namespace

bool has_scores(const Recipe& recipe) {
  const TaskKind task = recipe.task.value();
  return !has_field(task, ResultField::embedding) && !has_field(task, ResultField::map);
}

std::vector<bool> squeezed_in(const Shape& shape, std::span<const float> values) {
  // From 0.5 to 0.731, and about there once quantized.
  const auto is_squeezed = [](float value) { return value > 0.48F && value < 0.75F; };
  std::vector<bool> found(values.size(), std::ranges::all_of(values, is_squeezed));
  if (shape.size() < 2 || values.empty()) return found;
  const std::size_t inner = values.size() / static_cast<std::size_t>(shape[0] * shape[1]);
  for (const auto& [count, step] :
       {std::pair{static_cast<std::size_t>(shape[1]), inner}, {shape.back(), 1}}) {
    if (values.size() < 16 * count) continue;  // So few values may lie there by chance.
    std::vector<bool> channels(count, true);
    for (std::size_t i = 0; i < values.size(); ++i)
      channels[i / step % count] = channels[i / step % count] && is_squeezed(values[i]);
    for (std::size_t i = 0; i < values.size(); ++i) found[i] = found[i] || channels[i / step % count];
  }
  return found;
}

Finding second_sigmoid() {
  return {"doubled_sigmoid",
          "The target applies a sigmoid twice, so its scores all lie between 0.5 and 0.73.",
          "export or convert it again with one sigmoid, or none: inferry adds a missing one"};
}

std::optional<Finding> squeezed_scores(const std::vector<Tensor>& outputs) {
  for (const Tensor& output : outputs) {
    const std::vector<float> values = output.to_floats();
    const std::vector<bool> squeezed = squeezed_in(output.shape, values);
    std::size_t count = 0;
    float greatest = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      count += squeezed[i] ? 1 : 0;
      greatest = std::max(greatest, squeezed[i] ? values[i] : 0);
    }
    // A dead layer gives 0.5 too, but nothing else.
    if (2 * count > values.size() && values.size() > 100 && greatest > 0.55F) return second_sigmoid();
  }
  return std::nullopt;
}

std::optional<Finding> crushed_scores(const Side& target, const std::vector<Tensor>& outputs) {
  const auto is_joined = [](const Tensor& output) {
    return output.shape.size() == 3 && std::min(output.shape[1], output.shape[2]) > 4;
  };
  const auto joined = std::ranges::find_if(outputs, is_joined);
  // A map of depths or of classes' numbers has coarse steps too.
  const bool may_hold_boxes = !target.is_decoded() || finds_objects(target.recipe().task.value());
  if (!may_hold_boxes || target.picture_input() == nullptr || joined == outputs.end()) return std::nullopt;
  const float step = step_among_pixels(joined->to_floats());
  if (step < 0.2F) return std::nullopt;
  const bool can_be_cut =
      target.artifact().graph && !target.artifact().engine && target.is_kept_as_exported();
  return Finding{
      "shared_quantization_scale",
      fmt::format("Scores share one quantization scale with boxes in \"{}\". Its values are {:.2g} apart, so "
                  "a score is 0 or no probability.",
                  joined->name, step),
      std::string(can_be_cut ? "leave out --as-exported, and the graph is cut before that scale; or " : "") +
          "convert it again with boxes and scores as separate outputs, or with its last layers left in "
          "float"};
}

std::optional<Finding> overflowed(Side& target, Reference& reference, const Sample& sample,
                                  const std::vector<Tensor>& outputs) {
  if (!may_use_float16(target)) return std::nullopt;
  const bool is_finite =
      std::ranges::all_of(outputs, [](const Tensor& output) { return are_finite(output.to_floats()); });
  std::optional<Overflow> overflow = reference.overflow(sample);
  if (is_finite && !overflow) return std::nullopt;

  std::string explanation = "float16 overflows:";
  if (overflow)
    explanation +=
        fmt::format(" in the reference, the layer \"{}\" reaches {:.3g}, and float16 ends at 65504.",
                    overflow->layer, overflow->value);
  if (!is_finite)
    explanation += fmt::format(" {}he target's outputs hold infinities or NaN.", overflow ? 'T' : 't');
  const bool was_asked = target.options().precision == Precision::float16;
  return Finding{
      "float16_overflow", explanation,
      was_asked ? "--precision float32, or bfloat16"
                : fmt::format("convert it again with {} left in float32, or in 8 bits",
                              overflow ? fmt::format("\"{}\" and the layers that read it", overflow->layer)
                                       : "the layers that overflow (--layers finds the first)")};
}

std::optional<Finding> resized_boxes(const Side& target, Reference& reference, double same_centres) {
  if (!has_anchors(target.recipe())) return std::nullopt;
  const std::vector<float>& right = reference.anchors();
  const auto is_alike = [](float a, float b) { return std::abs(a - b) <= 0.05F * b; };
  const std::vector<float>& its = target.anchors();
  const bool are_known = !its.empty() && !right.empty();
  if (are_known ? std::ranges::equal(its, right, is_alike) : same_centres < 0.7) return std::nullopt;
  const std::string anchors =
      right.empty() ? "that it was trained with" : fmt::format("{:.4g}", fmt::join(right, ","));
  return Finding{
      "wrong_anchors",
      are_known ? fmt::format("The target has other anchors than the reference: {:.4g}.", fmt::join(its, ","))
                : "The target finds the reference's objects, with their centres and scores, but in other "
                  "sizes, as wrong anchors make them.",
      fmt::format(fmt::runtime(target.recipe().anchors.empty() ? "export it again with the anchors {}"
                                                               : "give --anchors {}"),
                  anchors)};
}

}  // namespace inferry::verification
