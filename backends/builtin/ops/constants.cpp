// Constants, and what exports with dynamic shapes compute from those shapes, such as a detector's grid.
#include <algorithm>
#include <cmath>

#include "builtin/ops/call.h"

namespace inferry::builtin {
namespace {

void constant(Call& call) {
  if (const Attribute* given = call.attribute("value"); given != nullptr && given->tensor)
    return call.give(*given->tensor);
  for (const std::string name : {"value_float", "value_floats", "value_int", "value_ints"}) {
    const std::optional<std::vector<double>> values = call.numbers(name);
    const DataType type = name.starts_with("value_int") ? DataType::int64 : DataType::float32;
    if (values)
      call.give(make_constant(type, name.ends_with('s') ? Shape{std::ssize(*values)} : Shape{}, *values),
                type);
  }
}

void constant_of_shape(Call& call) {
  const Attribute* given = call.attribute("value");
  const Value value = given != nullptr && given->tensor ? *given->tensor : Value{.parts = {{scalar(0)}}};
  call.give(call.builder.reshaped(value.parts[0].view, {}).broadcast_to(call.needed("", 0)), value.type);
}

void shape(Call& call) {
  const Shape all = call.shape();
  const auto bound = [&](const char* name, Index otherwise) {
    const Index at = call.integer(name, otherwise);
    return all.begin() + std::clamp<Index>(at < 0 ? at + std::ssize(all) : at, 0, std::ssize(all));
  };
  const std::vector<double> lengths(bound("start", 0),
                                    std::max(bound("start", 0), bound("end", std::ssize(all))));
  call.give(make_constant(DataType::int64, {std::ssize(lengths)}, lengths), DataType::int64);
}

void range(Call& call) {
  const auto bound = [&](std::size_t input) {
    return call.builder.reshaped(call.view(input), {}).numbers()[0];
  };
  const double start = bound(0);
  const double step = bound(2);
  const double count = std::ceil((bound(1) - start) / step);
  require(count <= 0x1p24, "it is too long");
  std::vector<double> values(static_cast<std::size_t>(std::max(count, 0.0)));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = start + static_cast<double>(i) * step;
  call.give(make_constant(call.view().buffer->type, {std::ssize(values)}, values));
}

/// Gives `combine` of each element of the first `Count` inputs, which must be constants.
template <std::size_t Count, class Combine>
void give_combined(Call& call, DataType type, Combine combine) {
  Shape shape;
  for (std::size_t i = 0; i < Count; ++i) shape = broadcast(shape, call.shape(i));
  std::array<std::vector<double>, Count> inputs;
  for (std::size_t i = 0; i < Count; ++i) inputs[i] = call.view(i).broadcast_to(shape).numbers();
  for (std::size_t at = 0; at < inputs[0].size(); ++at) inputs[0][at] = combine(inputs, at);
  call.give(make_constant(type == DataType::float16 ? DataType::float32 : type, shape, inputs[0]), type);
}

void equal(Call& call) {
  give_combined<2>(call, DataType::boolean,
                   [](const auto& in, std::size_t at) { return in[0][at] == in[1][at] ? 1 : 0; });
}

void where(Call& call) {
  give_combined<3>(call, call.type(1),
                   [](const auto& in, std::size_t at) { return in[in[0][at] != 0 ? 1 : 2][at]; });
}

}  // namespace

Lowerings constant_ops() {
  return {{"Constant", constant}, {"ConstantOfShape", constant_of_shape},
          {"Equal", equal},       {"Range", range},
          {"Shape", shape},       {"Where", where}};
}

}  // namespace inferry::builtin
