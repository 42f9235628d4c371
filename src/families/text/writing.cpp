#include "families/text/writing.h"

#include <cmath>

#include "config/recipe_keys.h"
#include "core/error.h"

namespace inferry::families::text {
namespace {

/// The letters of "THEFINALLY". Each pair of digits is a stroke between two keys of a telephone.
constexpr std::array<std::string_view, 10> letters{"1328",   "173946",   "13177946", "131746", "132879",
                                                   "171939", "17133946", "1779",     "1779",   "153558"};

// In heights of a letter.
constexpr float letter_width = 0.55F;
constexpr float advance = 0.85F;
constexpr float half_stroke = 0.07F;

float distance_to_stroke(char from, char to, float x, float y) {
  const auto place = [](char key) {
    const std::div_t cell = std::div(key - '1', 3);
    return std::pair{static_cast<float>(cell.rem) * letter_width / 2, static_cast<float>(cell.quot) / 2};
  };
  const auto [x1, y1] = place(from);
  const auto [x2, y2] = place(to);
  const float dx = x2 - x1;
  const float dy = y2 - y1;
  const float along = std::clamp(((x - x1) * dx + (y - y1) * dy) / (dx * dx + dy * dy), 0.0F, 1.0F);
  return std::hypot(x - x1 - along * dx, y - y1 - along * dy);
}

/// The input's value for a grey level.
float input_value(float level, int channel, const ModelFacts& facts, const Recipe& recipe) {
  const std::size_t at = std::min(channel, 2);
  const std::optional<TensorInfo>& input = facts.picture;
  if (input && input->quantization && size_of(input->type) == 1) {  // Its range is that of the pixels.
    const float stored = input->type == DataType::int8 ? level - 128 : level;
    return (stored - static_cast<float>(input->quantization->zero_point)) * input->quantization->scale;
  }
  return (level - recipe.mean.value()[at]) / recipe.std.value()[at];
}

}  // namespace

bool halves_rows(const graph::Operation& operation) {
  const auto strides = operation.attributes.find("strides");
  return strides != operation.attributes.end() && strides->second == std::vector{2.0, 1.0};
}

float Line::operator()(float x, float y) const {
  const float across = (x - left) / height;
  const float down = (y - top) / height;
  const float index = std::floor(across / advance);
  if (down < -0.2F || down > 1.2F || index < 0 || (index + 1) * advance * height > right - left) return 0;
  const std::string_view strokes = letters[static_cast<std::size_t>(index) % letters.size()];
  const float within = across - index * advance - (advance - letter_width) / 2;
  float distance = 1;
  for (std::size_t i = 0; i < strokes.size(); i += 2)
    distance = std::min(distance, distance_to_stroke(strokes[i], strokes[i + 1], within, down));
  return std::clamp((half_stroke - distance) * height + 0.5F, 0.0F, 1.0F);
}

Line line_across(Size size) {
  const auto height = static_cast<float>(size.height);
  return {0.1F * height, static_cast<float>(size.width), 0.24F * height, 0.52F * height};
}

std::optional<Tensor> answer_to(const Ink& ink, Size size, const ModelFacts& facts, const Recipe& recipe) {
  if (!facts.probe_with) return std::nullopt;
  Recipe range{.mean = recipe.mean, .std = recipe.std};
  fill_from(range, paddle_range());
  std::vector<Tensor> outputs = facts.probe_with(size, [&](float x, float y, int channel) {
    const float dark = ink(x * static_cast<float>(size.width), y * static_cast<float>(size.height));
    return input_value(std::lerp(240.0F, 15.0F, dark), channel, facts, range);
  });
  return outputs.size() == 1 ? std::optional(std::move(outputs[0])) : std::nullopt;
}

Recipe paddle_range() {
  return {.color = ColorOrder::bgr, .mean = {{127.5F, 127.5F, 127.5F}}, .std = {{127.5F, 127.5F, 127.5F}}};
}

Recipe line_picture() {
  Recipe recipe{.resize = Resize::letterbox, .align = Alignment::top_left, .pad = 128, .antialias = false};
  fill_from(recipe, paddle_range());
  return recipe;
}

void assume_range(std::string_view kind, const Recipe& stated, Match& match) {
  if (stated.color && stated.std) return;
  const char* assumed = stated.std ? "BGR" : stated.color ? "values from -1 to 1" : "BGR from -1 to 1";
  match.assumptions.push_back(
      fmt::format("is read as {}, and gets {}; --color, --mean and --std change that", kind, assumed));
}

Size size_where_open(const ModelFacts& facts, Size wanted) {
  if (!facts.has_open_size) return facts.size;
  if (!facts.picture || facts.picture->shape.size() != 4) return wanted;
  const std::size_t rows = facts.picture->layout == Layout::nhwc ? 1 : 2;
  const Shape& shape = facts.picture->shape;
  return {shape[rows + 1] > 0 ? facts.size.width : wanted.width,
          shape[rows] > 0 ? facts.size.height : wanted.height};
}

std::vector<std::size_t> long_axes(const Tensor& tensor) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] > 1) axes.push_back(axis);
  }
  return axes;
}

}  // namespace inferry::families::text
