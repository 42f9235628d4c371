#include "builtin/ops/call.h"

#include <algorithm>

#include "core/data/tensor.h"

namespace inferry::builtin {
namespace {

/// Larger ones only ever mean "to the end", and sums and products of these do not overflow.
Index to_integer(double number) {
  require(number == number, "an integer is not a number");
  return static_cast<Index>(std::clamp(number, -0x1p31, 0x1p31));
}

}  // namespace

Value& Call::value(std::size_t input) const {
  require(has(input), "its input {} is missing", input);
  const auto found = values_.find(node.inputs[input]);
  require(found != values_.end(), "it cannot compute \"{}\"", node.inputs[input]);
  return found->second;
}

View Call::view_of(Builder& builder, Value& value) {
  value.parts = {{builder.joined(value.parts)}};
  const View& view = value.parts[0].view;
  if (!value.grid) return view;
  const auto first = static_cast<float>(value.grid->first);
  const float lowest = value.type == DataType::int8 ? -128 : 0;
  const View steps =
      builder.map(Function::clip, view, {}, {1 / value.grid->step, lowest - first, lowest, lowest + 255});
  return builder.map(Function::round_to_steps, steps, {}, {1, lowest, lowest + 255});
}

View Call::floats(std::size_t input) const {
  require(is_float(type(input)), "it takes floats, not {}", to_string(type(input)));
  return Builder::as_floats(view(input));
}

const Attribute* Call::attribute(const std::string& name) {
  asked_.insert(name);
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() ? nullptr : &found->second;
}

double Call::number(const std::string& name, double otherwise) {
  const std::vector<double> given = numbers(name).value_or(std::vector{otherwise});
  require(given.size() == 1, "its {} is not one number", name);
  return given[0];
}

Index Call::integer(const std::string& name, Index otherwise) {
  return to_integer(number(name, static_cast<double>(otherwise)));
}

std::string Call::text(const std::string& name, const std::string& otherwise) {
  const Attribute* given = attribute(name);
  return given != nullptr ? given->text : otherwise;
}

std::optional<std::vector<double>> Call::numbers(const std::string& name, std::size_t input) {
  if (const Attribute* given = attribute(name)) return given->numbers;
  return has(input) ? std::optional(view(input).numbers()) : std::nullopt;
}

std::optional<Shape> Call::integers(const std::string& name, std::size_t input) {
  const std::optional<std::vector<double>> given = numbers(name, input);
  if (!given) return std::nullopt;
  Shape whole(given->size());
  std::ranges::transform(*given, whole.begin(), to_integer);
  return whole;
}

Shape Call::needed(const std::string& name, std::size_t input) {
  const std::optional<Shape> given = integers(name, input);
  require(given.has_value(), "its input {} is missing", input);
  return *given;
}

void Call::give(View view, std::optional<DataType> type, std::size_t output) {
  give({type ? *type : this->type(), {{std::move(view)}}}, output);
}

void Call::give(Value value, std::size_t output) {
  const View& view = value.parts[0].view;
  require(view.is_constant() || product_of(view.shape) > 0, "it cannot compute an empty tensor");
  require(view.is_constant() || value.type != DataType::float64, "it does not compute in float64");
  if (output < node.outputs.size()) values_[node.outputs[output]] = std::move(value);
}

void Call::check_attributes() const {
  for (const auto& [name, attribute] : node.attributes)
    require(asked_.contains(name), "it lacks the attribute {}", name);
}

std::size_t axis_in(Index axis, std::size_t rank) {
  const auto count = static_cast<Index>(rank);
  require(axis >= -count && axis < count, "a tensor of {} axes has no axis {}", rank, axis);
  return axis < 0 ? axis + count : axis;
}

Axes axes_in(const Shape& axes, std::size_t rank) {
  Axes all;
  for (const Index axis : axes) {
    require(std::ranges::count(all, axis_in(axis, rank)) == 0, "the axis {} is named twice", axis);
    all.push_back(axis_in(axis, rank));
  }
  return all;
}

}  // namespace inferry::builtin
