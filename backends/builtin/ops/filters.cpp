// Convolutions and pooling.
#include <algorithm>

#include "builtin/ops/call.h"
#include "builtin/steps/convolution.h"
#include "core/data/tensor.h"

namespace inferry::builtin {
namespace {

Shape lengths(Call& call, const char* name, const Shape& otherwise, Index least) {
  Shape given = call.integers(name).value_or(otherwise);
  const auto is_usable = [&](Index length) { return length >= least && length <= 4096; };
  require(given.size() == otherwise.size() && std::ranges::all_of(given, is_usable),
          "it does not take {} as its {}", format_shape(given), name);
  return given;
}

/// All but the padding and the output.
Window filter_of(Call& call, const Shape& kernel) {
  require(call.shape().size() == 4, "it takes pictures of 4 axes, not {}", format_shape(call.shape()));
  const auto pair = [&](const char* name, const Shape& otherwise) {
    const Shape given = lengths(call, name, otherwise, 1);
    return Window::Pair{given[0], given[1]};
  };
  const Window window{pair("kernel_shape", kernel), pair("strides", {1, 1}), pair("dilations", {1, 1})};
  require(window.taps() <= 65536, "its window is too large");
  return window;
}

/// `pads` gets the padding before and after each axis.
Window window_of(Call& call, const Shape& kernel, bool rounds_up, Shape& pads) {
  Window window = filter_of(call, kernel);
  const std::string automatic = call.text("auto_pad", "NOTSET");
  pads = lengths(call, "pads", {0, 0, 0, 0}, 0);
  require(automatic == "NOTSET" || pads == Shape(4), "it has both auto_pad and pads");
  for (const int axis : {0, 1}) {
    const Index length = call.shape()[2 + axis];
    const Index stride = window.stride[axis];
    const Index reach = (window.kernel[axis] - 1) * window.dilation[axis] + 1;
    if (automatic.starts_with("SAME")) {
      const Index total = std::max<Index>((divide_up(length, stride) - 1) * stride + reach - length, 0);
      pads[axis] = automatic == "SAME_UPPER" ? total / 2 : total - total / 2;
      pads[2 + axis] = total - pads[axis];
    }
    const Index room = length + pads[axis] + pads[2 + axis] - reach;
    require(room >= 0, "its window is larger than its input of {}", format_shape(call.shape()));
    Index& output = window.output[axis] = room / stride + 1;
    // The one more window must begin within the input.
    if (rounds_up && automatic == "NOTSET" && room % stride != 0 && output * stride < length + pads[axis])
      ++output;
    window.pad[axis] = pads[axis];
  }
  return window;
}

View constant_weights(Call& call) {
  View weights = call.floats(1);
  require(weights.is_constant() && weights.rank() == 4 && product_of(weights.shape) > 0,
          "its weights must be a constant of 4 axes");
  require(is_float(call.type()), "it takes floats");
  return weights;
}

std::vector<float> bias_of(Call& call, Index outputs) {
  const std::vector<double> bias = call.numbers("", 2).value_or(std::vector<double>(outputs));
  require(std::ssize(bias) == outputs, "its bias does not fit its weights");
  return {bias.begin(), bias.end()};
}

void check_fit(const Call& call, const Window& window, const View& weights, Index groups, Index inputs) {
  require(groups > 0 && weights.shape[0] % groups == 0 && call.shape()[1] == inputs &&
              window.kernel == Window::Pair{weights.shape[2], weights.shape[3]},
          "its weights of {} do not fit its input of {}", format_shape(weights.shape),
          format_shape(call.shape()));
}

void convolve(Call& call) {
  const View weights = constant_weights(call);
  const Index groups = call.integer("group", 1);
  Shape pads;
  const Window window = window_of(call, {weights.shape[2], weights.shape[3]}, false, pads);
  check_fit(call, window, weights, groups, weights.shape[1] * groups);
  call.give(add_convolution(call.builder,
                            {call.value(0).parts, weights, bias_of(call, weights.shape[0]), groups, window}));
}

/// The output pixels that are `stride` apart all get the same few taps, and so are a plain convolution.
void add_phase(Builder& builder, Convolution phase, const Window& whole, const Window::Pair& first,
               View out) {
  for (const int axis : {0, 1}) {
    const Index stride = whole.stride[axis];
    const Index first_tap = (first[axis] + whole.pad[axis]) % stride;
    const Index taps = divide_up(whole.kernel[axis] - first_tap, stride);
    const Index count = divide_up(out.shape[2 + axis] - first[axis], stride);
    phase.weights = phase.weights.sliced(2 + axis, first_tap + (taps - 1) * stride, taps, -stride);
    phase.window.kernel[axis] = taps;
    phase.window.pad[axis] = taps - 1 - (first[axis] + whole.pad[axis]) / stride;
    phase.window.output[axis] = count;
    out = out.sliced(2 + axis, first[axis], count, stride);
  }
  builder.copy(phase.window.taps() > 0 ? add_convolution(builder, phase)
                                       : make_constant(DataType::float32, {out.shape[1], 1, 1},
                                                       {phase.bias.begin(), phase.bias.end()}),
               out);
}

void convolve_transposed(Call& call) {
  Builder& builder = call.builder;
  const View given = constant_weights(call);
  const Shape& own = given.shape;
  const Index groups = call.integer("group", 1);
  Window window = filter_of(call, {own[2], own[3]});
  check_fit(call, window, given, groups, own[0]);
  const std::string automatic = call.text("auto_pad", "NOTSET");
  require(window.dilation == Window::Pair{1, 1} && !automatic.starts_with("SAME") &&
              window.stride[0] * window.stride[1] <= 1024,
          "it takes no dilations, no auto_pad and no strides over 32");
  const Shape pads = lengths(call, "pads", {0, 0, 0, 0}, 0);
  const Shape more = lengths(call, "output_padding", {0, 0}, 0);
  Shape shape = call.shape();
  shape[1] = own[1] * groups;
  for (const int axis : {0, 1}) {
    window.pad[axis] = pads[axis];
    shape[2 + axis] = (shape[2 + axis] - 1) * window.stride[axis] + own[2 + axis] + more[axis] - pads[axis] -
                      pads[2 + axis];
  }
  const Shape stated = call.integers("output_shape").value_or(Shape{shape[2], shape[3]});
  require(stated == Shape{shape[2], shape[3]}, "it does not derive pads from output_shape");
  const View by_group = builder.reshaped(given, {groups, own[0] / groups, own[1], own[2], own[3]});
  const Convolution phase{
      builder.with_channels_last(call.value(0).parts),
      builder.reshaped(by_group.permuted({0, 2, 1, 3, 4}), {shape[1], own[0] / groups, own[2], own[3]}),
      bias_of(call, shape[1]), groups};
  const View out = builder.allocate(shape, channels_last);
  for (Index y = 0; y < std::min(window.stride[0], shape[2]); ++y) {
    for (Index x = 0; x < std::min(window.stride[1], shape[3]); ++x)
      add_phase(builder, phase, window, {y, x}, out);
  }
  call.give(out);
}

Window pooling_window(Call& call, Shape& pads) {
  const Window window = window_of(call, {0, 0}, call.integer("ceil_mode", 0) != 0, pads);
  for (std::size_t i = 0; i < pads.size(); ++i)
    require(pads[i] < window.kernel[i % 2], "it pads more than its window");
  return window;
}

void pool_maximum(Call& call) {
  call.attribute("storage_order");  // It is for the indices, which nothing can read.
  Shape pads;
  const Window window = pooling_window(call, pads);
  call.give(add_window_maximum(call.builder, call.builder.with_channels_last({{call.view()}})[0], window));
}

void pool_average(Call& call) {
  Shape pads;
  const Window window = pooling_window(call, pads);
  const bool counts_padding = call.integer("count_include_pad", 0) != 0;
  const Shape shape = call.shape();
  std::array<View, 2> counts;
  for (const int axis : {0, 1}) {
    std::vector<double> count(window.output[axis]);
    const Index begin = counts_padding ? -pads[axis] : 0;
    const Index end = shape[2 + axis] + (counts_padding ? pads[2 + axis] : 0);
    for (Index i = 0; i < window.output[axis] * window.kernel[axis]; ++i) {
      const Index at = window.source(axis, i / window.kernel[axis], i % window.kernel[axis]);
      if (at >= begin && at < end) ++count[i / window.kernel[axis]];
    }
    counts[axis] = make_constant(DataType::float32,
                                 axis == 0 ? Shape{window.output[0], 1} : Shape{window.output[1]}, count);
  }
  Builder& builder = call.builder;
  const View ones = scalar(1).broadcast_to({shape[1], 1, window.kernel[0], window.kernel[1]});
  const View sums = add_depthwise(builder, {builder.with_channels_last({{call.floats()}}), ones,
                                            std::vector<float>(shape[1]), shape[1], window});
  call.give(builder.map(Function::divide, sums, builder.map(Function::multiply, counts[0], counts[1])));
}

}  // namespace

Lowerings filter_ops() {
  return {{"AveragePool", pool_average},
          {"Conv", convolve},
          {"ConvTranspose", convolve_transposed},
          {"MaxPool", pool_maximum}};
}

}  // namespace inferry::builtin
