// Matrix products, softmax and reductions.
#include <algorithm>

#include "builtin/ops/call.h"
#include "builtin/steps/axis.h"
#include "builtin/steps/convolution.h"

namespace inferry::builtin {
namespace {

/// By constant weights it is a 1x1 convolution, and so is packed ahead, and may have narrow factors.
View product(Builder& builder, const View& a, const View& b) {
  const Index depth = a.shape.back();
  if (!b.is_constant() || b.rank() != 2 || depth != b.shape[0] || product_of(b.shape) == 0)
    return add_matrix_product(builder, a, b);
  Shape shape = a.shape;
  shape.back() = b.shape[1];
  const Index rows = product_of(a.shape) / depth;
  const View pixels = builder.reshaped(a, {1, 1, rows, depth}).permuted({0, 3, 1, 2});
  const View weights = builder.reshaped(b.permuted({1, 0}), {b.shape[1], depth, 1, 1});
  const View out = add_convolution(
      builder, {{{pixels}}, weights, std::vector<float>(b.shape[1]), 1, {.output = {1, rows}}});
  return builder.reshaped(out.permuted(channels_last), shape);
}

void multiply_matrices(Call& call) {
  Builder& builder = call.builder;
  const View a = call.floats(0);
  const View b = call.floats(1);
  require(a.rank() > 0 && b.rank() > 0, "it takes no scalars");
  const View out = product(builder, a.rank() > 1 ? a : builder.reshaped(a, {1, a.shape[0]}),
                           b.rank() > 1 ? b : builder.reshaped(b, {b.shape[0], 1}));
  Shape shape = out.shape;
  if (a.rank() == 1) shape.erase(shape.end() - 2);
  if (b.rank() == 1) shape.pop_back();
  call.give(builder.reshaped(out, shape));
}

void gemm(Call& call) {
  Builder& builder = call.builder;
  const auto side = [&](std::size_t input, const char* turned) {
    return call.floats(input).permuted(call.integer(turned, 0) != 0 ? Axes{1, 0} : Axes{0, 1});
  };
  const auto scaled = [&](const View& x, double factor) {
    return factor == 1 ? x : builder.map(Function::multiply, x, scalar(factor));
  };
  const View out = scaled(product(builder, side(0, "transA"), side(1, "transB")), call.number("alpha", 1));
  const double beta = call.number("beta", 1);
  call.give(call.has(2)
                ? builder.map(Function::add, out, scaled(call.floats(2), beta).broadcast_to(out.shape))
                : out);
}

void softmax(Call& call) {
  const View x = call.floats();
  const std::size_t axis = axis_in(call.integer("axis", call.opset < 13 ? 1 : -1), x.rank());
  if (call.opset >= 13 || axis + 1 == x.rank()) return call.give(add_softmax(call.builder, x, axis));
  // It then took all later axes along.
  const Shape flat{product_of({x.shape.data(), axis}), product_of(std::span(x.shape).subspan(axis))};
  call.give(call.builder.reshaped(add_softmax(call.builder, call.builder.reshaped(x, flat), 1), x.shape));
}

View mean(Builder& builder, const View& x, const Axes& axes) {
  const View sum = add_reduction(builder, Function::add, x, axes);
  const Index count = product_of(x.shape) / product_of(sum.shape);
  return builder.map(Function::divide, sum, scalar(static_cast<double>(count)));
}

/// Without a function, it takes the mean.
View reduced(Call& call, std::optional<Function> function, const Axes& axes) {
  const View x = call.floats();
  require(product_of(x.shape) > 0, "it takes no empty tensor");
  return function ? add_reduction(call.builder, *function, x, axes) : mean(call.builder, x, axes);
}

Lowering reduction(std::optional<Function> function) {
  return [function](Call& call) {
    const std::size_t rank = call.shape().size();
    Axes axes = axes_in(call.integers("axes", 1).value_or(Shape{}), rank);
    if (call.integer("noop_with_empty_axes", 0) == 0 && axes.empty()) axes = plain_order(rank);
    const View out = reduced(call, function, axes);
    const bool keeps_axes = call.integer("keepdims", 1) != 0;
    Shape shape;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (keeps_axes || std::ranges::count(axes, axis) == 0) shape.push_back(out.shape[axis]);
    }
    call.give(call.builder.reshaped(out, shape));
  };
}

Lowering global_pooling(std::optional<Function> function) {
  return [function](Call& call) {
    Axes axes = plain_order(call.shape().size());
    std::erase_if(axes, [](std::size_t axis) { return axis < 2; });
    call.give(reduced(call, function, axes));
  };
}

}  // namespace

Lowerings matrix_ops() {
  return {{"Gemm", gemm},
          {"GlobalAveragePool", global_pooling({})},
          {"GlobalMaxPool", global_pooling(Function::maximum)},
          {"MatMul", multiply_matrices},
          {"ReduceMax", reduction(Function::maximum)},
          {"ReduceMean", reduction({})},
          {"ReduceMin", reduction(Function::minimum)},
          {"ReduceSum", reduction(Function::add)},
          {"Softmax", softmax}};
}

}  // namespace inferry::builtin
