// Elementwise ops, activations and normalisation.
#include <cmath>
#include <limits>
#include <numbers>

#include "builtin/ops/call.h"
#include "core/data/tensor.h"

namespace inferry::builtin {
namespace {

constexpr float unbounded = std::numeric_limits<float>::infinity();

View clipped(Call& call, const View& x, double scale, double offset, double low = -unbounded,
             double high = unbounded) {
  return call.builder.map(Function::clip, x, {},
                          {static_cast<float>(scale), static_cast<float>(offset), static_cast<float>(low),
                           static_cast<float>(high)});
}

/// Of any number of inputs. Integers that are computed are held as floats, so only ops that cannot make them
/// larger may take them.
void combine(Call& call, Function function) {
  const bool is_whole = !is_float(call.type());
  if (is_whole && function == Function::divide) function = Function::quotient;
  const bool may_grow =
      function == Function::add || function == Function::subtract || function == Function::multiply;
  View result = call.view(0);
  for (std::size_t i = 1; i < call.node.inputs.size(); ++i) {
    require(call.type(i) == call.type(0), "its inputs differ in type");
    result = call.builder.map(function, result, call.view(i), {}, result.buffer->type);
  }
  require(!is_whole || !may_grow || result.is_constant(),
          "it adds and multiplies integers only in constants");
  call.give(result);
}

Lowering of_several(Function function) {
  return [function](Call& call) { combine(call, function); };
}

Lowering of_one(Function function) {
  return [function](Call& call) { call.give(call.builder.map(function, call.floats())); };
}

void clip(Call& call) {
  const auto bound = [&](const char* name, std::size_t input, double otherwise) {
    const std::vector<double> given = call.numbers(name, input).value_or(std::vector{otherwise});
    require(given.size() == 1, "its {} is not one number", name);
    return given[0];
  };
  call.give(clipped(call, call.floats(), 1, 0, bound("min", 1, -unbounded), bound("max", 2, unbounded)));
}

void power(Call& call) {
  const View x = call.floats();
  const View exponent = call.view(1);
  const bool squares =
      exponent.is_constant() && exponent.rank() <= x.rank() && exponent.numbers() == std::vector{2.0};
  call.give(squares ? call.builder.map(Function::multiply, x, x)
                    : call.builder.map(Function::power, x, exponent));
}

void gelu(Call& call) {
  Builder& builder = call.builder;
  const View x = call.floats();
  View curve;
  if (call.text("approximate", "none") == "tanh") {
    const double scale = std::sqrt(2 / std::numbers::pi);
    const View factor = clipped(call, builder.map(Function::multiply, x, x), 0.044715 * scale, scale);
    curve = builder.map(Function::tanh, builder.map(Function::multiply, x, factor));
  } else {
    curve = builder.map(Function::erf, clipped(call, x, 1 / std::numbers::sqrt2, 0));
  }
  call.give(builder.map(Function::multiply, x, clipped(call, curve, 0.5, 0.5)));
}

void batch_normalization(Call& call) {
  call.attribute("momentum");
  require(call.integer("training_mode", 0) == 0 && call.integer("spatial", 1) == 1 &&
              call.node.outputs.size() == 1,
          "it does not train");
  Builder& builder = call.builder;
  const View x = call.floats();
  const std::size_t channels = axis_in(1, x.rank());
  Shape shape(x.rank() - channels, 1);
  shape[0] = x.shape[channels];
  const auto for_each_channel = [&](std::size_t input) {
    return builder.reshaped(call.floats(input), shape);
  };
  const View deviation =
      builder.map(Function::square_root, clipped(call, for_each_channel(4), 1, call.number("epsilon", 1e-5)));
  const View scale = builder.map(Function::divide, for_each_channel(1), deviation);
  const View offset = builder.map(Function::subtract, for_each_channel(2),
                                  builder.map(Function::multiply, for_each_channel(3), scale));
  call.give(builder.map(Function::add, builder.map(Function::multiply, x, scale), offset));
}

}  // namespace

Lowerings arithmetic_ops() {
  const auto gated = [](const auto& gate) {
    return [gate](Call& call) {
      const View x = call.floats();
      call.give(call.builder.map(Function::multiply, x, gate(call, x)));
    };
  };
  return {
      {"Abs", of_one(Function::absolute)},
      {"Add", of_several(Function::add)},
      {"BatchNormalization", batch_normalization},
      {"Clip", clip},
      {"Div", of_several(Function::divide)},
      {"Erf", of_one(Function::erf)},
      {"Exp", of_one(Function::exp)},
      {"Floor", of_one(Function::floor)},
      {"Gelu", gelu},
      {"HardSigmoid",
       [](Call& call) {
         call.give(clipped(call, call.floats(), call.number("alpha", 0.2), call.number("beta", 0.5), 0, 1));
       }},
      {"HardSwish", gated([](Call& call, const View& x) { return clipped(call, x, 1.0 / 6, 0.5, 0, 1); })},
      {"LeakyRelu",
       [](Call& call) {
         call.give(call.builder.map(Function::prelu, call.floats(), scalar(call.number("alpha", 0.01))));
       }},
      {"Log", of_one(Function::log)},
      {"Max", of_several(Function::maximum)},
      {"Min", of_several(Function::minimum)},
      {"Mish", gated([](Call& call, const View& x) {
         return call.builder.map(Function::tanh, call.builder.map(Function::softplus, x));
       })},
      {"Mod",
       [](Call& call) {
         combine(call, call.integer("fmod", 0) == 0 ? Function::modulo : Function::remainder);
       }},
      {"Mul", of_several(Function::multiply)},
      {"Neg", [](Call& call) { call.give(call.builder.map(Function::multiply, call.floats(), scalar(-1))); }},
      {"Pow", power},
      {"PRelu",
       [](Call& call) { call.give(call.builder.map(Function::prelu, call.floats(0), call.floats(1))); }},
      {"Reciprocal",
       [](Call& call) { call.give(call.builder.map(Function::divide, scalar(1), call.floats())); }},
      {"Relu", [](Call& call) { call.give(clipped(call, call.floats(), 1, 0, 0)); }},
      {"Sigmoid", of_one(Function::sigmoid)},
      {"Softplus", of_one(Function::softplus)},
      {"Sqrt", of_one(Function::square_root)},
      {"Sub", of_several(Function::subtract)},
      {"Sum", of_several(Function::add)},
      {"Tanh", of_one(Function::tanh)},
  };
}

}  // namespace inferry::builtin
