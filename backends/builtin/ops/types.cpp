// Casts and quantization. An 8-bit tensor stays a tensor of the real values that it stands for, and only a
// convolution that reads it makes bytes of it.
#include "graph/types.h"

#include <algorithm>
#include <cmath>

#include "builtin/ops/call.h"
#include "core/data/tensor.h"

namespace inferry::builtin {
namespace {

bool has_8_bits(DataType type) { return type == DataType::int8 || type == DataType::uint8; }
int lowest_of(DataType type) { return type == DataType::int8 ? -128 : 0; }

/// float16 is computed as float32, so a cast to it rounds nothing.
void cast(Call& call) {
  call.attribute("saturate");  // It is for 8-bit floats.
  const std::optional<DataType> type = graph::from_onnx_type(static_cast<int>(call.integer("to", 0)));
  require(type.has_value() && type != DataType::boolean && type != DataType::float64, "it lacks the type");
  const View x = call.view();
  if (type == call.type()) return call.give(x);
  if (is_float(*type) && x.is_constant())
    return call.give(x.buffer->type == DataType::float32 ? x : call.builder.map(Function::copy, x), type);
  const bool holds_all =
      is_float(*type) || (!is_float(call.type()) && (type == DataType::int32 || type == DataType::int64));
  if (!x.is_constant()) {
    require(holds_all, "it casts to integers only in constants");
    return call.give(x, type);
  }
  const View whole = call.builder.map(Function::quotient, x, scalar(1), {}, *type);
  require(
      holds_all || whole.numbers() ==
                       call.builder.map(Function::quotient, x, scalar(1), {}, DataType::float64).numbers(),
      "a value does not fit {}", to_string(*type));
  call.give(whole, type);
}

/// The scale and the zero point, shaped to broadcast.
std::pair<View, View> quantization_of(Call& call) {
  call.attribute("saturate");
  require(call.integer("block_size", 0) == 0, "it takes no blocks");
  const Index given = call.integer("axis", 1);
  const View scale = call.floats(1);
  const std::vector<double> scales = scale.numbers();
  require(
      !scales.empty() && std::ranges::all_of(scales, [](double one) { return one > 1e-36 && one < 1e36; }),
      "it takes only positive scales");
  const Shape input = call.shape();
  Shape shape(scales.size() > 1 ? input.size() - axis_in(given, input.size()) : 0, 1);
  if (scales.size() > 1) shape[0] = input[axis_in(given, input.size())];
  const std::vector<double> zeros = call.numbers("", 2).value_or(std::vector<double>(scales.size()));
  return {call.builder.reshaped(scale, shape), make_constant(DataType::float64, shape, zeros)};
}

Grid grid_of(const View& scale, const View& zero, DataType type) {
  require(scale.rank() == 0 && has_8_bits(type), "it computes only with 8 bits, and one scale for a tensor");
  return {static_cast<float>(scale.numbers()[0]), lowest_of(type) - static_cast<int>(zero.numbers()[0])};
}

void quantize(Call& call) {
  Builder& builder = call.builder;
  const auto [scale, zero] = quantization_of(call);
  const DataType stated =
      graph::from_onnx_type(static_cast<int>(call.integer("output_dtype", 2))).value_or(DataType::boolean);
  const DataType type = call.has(2) ? call.type(2) : stated;
  require(has_8_bits(type) && is_float(call.type()), "it quantizes only floats, to 8 bits");
  Parts parts = call.value(0).parts;
  if (parts[0].view.is_constant()) {
    const View steps = builder.map(Function::round_to_steps,
                                   builder.map(Function::divide, call.view(), scale), {}, {1, -512, 512});
    return call.give(builder.map(Function::add, steps, zero, {}, type), type);
  }
  const Grid grid = grid_of(scale, zero, type);
  const auto first = static_cast<float>(grid.first);
  for (Part& part : parts) {
    if (part.view.buffer->grid == grid) continue;
    const std::shared_ptr<Buffer> unrounded = part.view.buffer;
    part.view = builder.map_buffer(Function::round_to_steps, part.view, {grid.step, first, first + 255});
    part.view.buffer->grid = grid;
    part.view.buffer->unrounded = unrounded;
  }
  call.give({type, parts, grid});
}

/// There are millions, so this has a loop of its own.
View dequantized_weights(Builder& builder, const View& stored, const View& scale, const View& zero) {
  const View dense = builder.arranged(stored, plain_order(stored.rank()));
  View out = make_constant(DataType::float32, dense.shape);
  const std::vector<double> scales = scale.numbers();
  const std::vector<double> zeros = zero.numbers();
  const Index run = scale.rank() == 0 ? out.buffer->elements : out.strides[out.rank() - scale.rank()];
  auto* to = static_cast<float*>(out.data());
  const auto convert = [&](const auto* from) {
    for (Index first = 0, channel = 0; first < out.buffer->elements;
         first += run, channel = (channel + 1) % std::ssize(scales)) {
      for (Index i = first; i < first + run; ++i)
        to[i] = static_cast<float>((from[i] - zeros[channel]) * scales[channel]);
    }
  };
  switch (dense.buffer->type) {
    case DataType::int8: convert(static_cast<const std::int8_t*>(dense.data())); break;
    case DataType::uint8: convert(static_cast<const std::uint8_t*>(dense.data())); break;
    case DataType::int32: convert(static_cast<const std::int32_t*>(dense.data())); break;
    default: fail("it takes no weights of {}", to_string(dense.buffer->type));
  }
  out.buffer->steps.assign(scales.begin(), scales.end());
  return out;
}

void dequantize(Call& call) {
  Builder& builder = call.builder;
  const auto [scale, zero] = quantization_of(call);
  const Value& value = call.value(0);
  if (value.parts[0].view.is_constant())
    return call.give(dequantized_weights(builder, call.view(), scale, zero), call.type(1));
  if (value.grid == grid_of(scale, zero, value.type)) return call.give({call.type(1), value.parts});
  call.give(builder.map(Function::multiply, builder.map(Function::subtract, call.view(), zero), scale),
            call.type(1));
}

}  // namespace

Lowerings type_ops() {
  return {{"Cast", cast}, {"DequantizeLinear", dequantize}, {"QuantizeLinear", quantize}};
}

}  // namespace inferry::builtin
