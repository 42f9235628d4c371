#include <inferry/op.hpp>

#include <algorithm>
#include <array>

#include "kernels.h"

namespace inferry::ops {
namespace {

using op::Dim;
using op::Lowering;
using op::Node;
using op::Shapes;
using op::Value;
using Ints = std::vector<std::int64_t>;

template <Activation Kind>
struct Elementwise {
  static float alpha_of(const Node& node) { return Kind == Activation::leaky_relu ? node.real("alpha") : 0; }

  void cpu(const Node& node) const {
    const auto x = node.input(0);
    float* y = node.output().data();
    node.parallel_for(x.size(), [&, alpha = alpha_of(node)](std::size_t begin, std::size_t end) {
      activate(Kind, alpha, &x[begin], y + begin, end - begin);
    });
  }

#ifdef INFERRY_WITH_CUDA
  void cuda(const Node& node) const {
    activate_on_gpu(Kind, alpha_of(node), node.input(0).data(), node.output().data(), node.output().size(),
                    node.cuda_stream());
  }
#endif

  static Value lower(const Lowering& graph) {
    const Value x = graph.value(0);
    if (Kind == Activation::leaky_relu) return graph.add("LeakyRelu", {x}, {{"alpha", alpha_of(graph)}});
    if (Kind == Activation::hard_sigmoid)
      return graph.add("HardSigmoid", {x}, {{"alpha", 1.0 / 6}, {"beta", 0.5}});
    if (graph.opset() >= 14) return graph.add("HardSwish", {x});
    // OpenVINO fuses this spelling into a convolution, and not the one with HardSigmoid.
    const Value gate = graph.clip(graph.add("Add", {x, graph.constant(3.0)}), 0, 6);
    return graph.add("Div", {graph.add("Mul", {x, gate}), graph.constant(6.0)});
  }
};

/// Its inputs are x, offsets, mask, weights and maybe bias. Or they are x, one tensor of offsets and then the
/// mask's logits, weights and bias, as CenterNet has them.
struct Dcn {
  static bool is_joined(const Node& node) { return node.inputs().size() == 4 && node.inputs()[3].rank == 1; }

  /// For y, then x.
  static std::array<int, 2> pair(const Node& node, const char* name, int least) {
    const auto values = node.integers(name);
    const auto is_wrong = [&](std::int64_t value) { return value < least || value > 65535; };
    if (values.empty() || values.size() > 2 || std::ranges::any_of(values, is_wrong)) {
      throw std::runtime_error(std::string(name) + " must be one or two numbers of " + std::to_string(least) +
                               " or more");
    }
    return {static_cast<int>(values.front()), static_cast<int>(values.back())};
  }

  static void shape(const Shapes& in) {
    const bool joined = is_joined(in);
    const std::size_t weights = joined ? 2 : 3;
    const std::int64_t groups = in.integer("groups");
    const std::int64_t offset_groups = in.integer("deformable_groups");
    Shapes::require(in.rank(0) == 4 && in.rank(weights) == 4 && groups > 0 && offset_groups > 0,
                    "x and the weights need four axes, and groups must be 1 or more");
    const Dim channels = in.dim(0, 1);
    const Dim filters = in.dim(weights, 0);
    Shapes::require(channels.may_equal(in.dim(weights, 1) * groups),
                    "the weights do not fit the channels of x");
    Shapes::require(filters.may_equal(filters / groups * groups) &&
                        channels.may_equal(channels / offset_groups * offset_groups),
                    "the channels do not divide into the groups");
    Shapes::require(in.inputs().size() == weights + 1 ||
                        (in.rank(weights + 1) == 1 && filters.may_equal(in.dim(weights + 1, 0))),
                    "the bias needs one value for each filter");

    const auto side = [&](std::size_t axis) {
      const Dim reach = (in.dim(weights, 2 + axis) - 1) * pair(in, "dilation", 1)[axis] + 1;
      return (in.dim(0, 2 + axis) + std::int64_t{2} * pair(in, "padding", 0)[axis] - reach) /
                 pair(in, "stride", 1)[axis] +
             1;
    };
    const Dim planes = in.dim(weights, 2) * in.dim(weights, 3) * offset_groups;
    const auto is_map = [&](std::size_t input, Dim count) {
      return in.rank(input) == 4 && in.dim(input, 0).may_equal(in.dim(0, 0)) &&
             in.dim(input, 1).may_equal(count) && in.dim(input, 2).may_equal(side(0)) &&
             in.dim(input, 3).may_equal(side(1));
    };
    Shapes::require(joined ? is_map(1, planes * 3) : is_map(1, planes * 2) && is_map(2, planes),
                    "offsets and mask need the output's size, and two planes and one for each tap and "
                    "deformable group; check "
                    "stride, padding and deformable_groups");
    in.set(0, {in.dim(0, 0), filters, side(0), side(1)});
  }

  static DeformConv picture(const Node& node, std::ptrdiff_t index) {
    const bool joined = is_joined(node);
    const std::size_t weights = joined ? 2 : 3;
    const auto length = [](const inferry_tensor& tensor, int axis) {
      return static_cast<int>(tensor.shape[axis]);
    };
    const auto item = [&](const inferry_tensor& tensor) {
      return plugin::values<float>(tensor).data() +
             index * tensor.shape[1] * tensor.shape[2] * tensor.shape[3];
    };
    const inferry_tensor& x = node.inputs()[0];
    const inferry_tensor& kernel = node.inputs()[weights];
    const inferry_tensor& y = node.outputs()[0];
    const auto stride = pair(node, "stride", 1);
    const auto padding = pair(node, "padding", 0);
    const auto dilation = pair(node, "dilation", 1);
    DeformConv conv{length(x, 1),
                    length(x, 2),
                    length(x, 3),
                    length(kernel, 0),
                    length(kernel, 2),
                    length(kernel, 3),
                    length(y, 2),
                    length(y, 3),
                    stride[0],
                    stride[1],
                    padding[0],
                    padding[1],
                    dilation[0],
                    dilation[1],
                    static_cast<int>(node.integer("groups")),
                    static_cast<int>(node.integer("deformable_groups")),
                    joined,
                    item(x),
                    item(node.inputs()[1]),
                    nullptr,
                    node.input(weights).data(),
                    node.inputs().size() > weights + 1 ? node.input(weights + 1).data() : nullptr,
                    item(y)};
    conv.mask =
        joined ? conv.offsets + 2 * conv.pixels() * conv.taps() * conv.offset_groups : item(node.inputs()[2]);
    return conv;
  }

  void cpu(const Node& node) const {
    for (std::ptrdiff_t index = 0; index < node.inputs()[0].shape[0]; ++index) {
      const DeformConv conv = picture(node, index);
      node.parallel_for(
          conv.pixels(), [&](std::size_t first, std::size_t) { deform_conv(conv, static_cast<int>(first)); },
          deform_tile);
    }
  }

#ifdef INFERRY_WITH_CUDA
  std::size_t workspace(const Node& node) const {
    const DeformConv conv = picture(node, 0);
    return node.on_gpu() ? sizeof(float) * conv.pixels() * conv.channels * conv.taps() : 0;
  }

  void cuda(const Node& node) const {
    for (std::ptrdiff_t index = 0; index < node.inputs()[0].shape[0]; ++index) {
      deform_conv_on_gpu(picture(node, index), static_cast<float*>(node.workspace()), node.cuda_stream());
    }
  }
#endif

  static Value lower(const Lowering& graph) {
    if (graph.opset() < 19) return nullptr;
    const bool joined = is_joined(graph);
    const std::size_t weights = joined ? 2 : 3;
    Value offsets = graph.value(1);
    Value mask = graph.value(2);
    if (joined) {
      const inferry_tensor& kernel = graph.inputs()[weights];
      if (kernel.rank != 4 || kernel.shape[2] < 0 || kernel.shape[3] < 0) return nullptr;
      const std::int64_t planes = kernel.shape[2] * kernel.shape[3] * graph.integer("deformable_groups");
      const auto slice = [&](std::int64_t from, std::int64_t to) {
        return graph.add("Slice", {graph.value(1), graph.constant(Ints{from}), graph.constant(Ints{to}),
                                   graph.constant(Ints{1})});
      };
      offsets = slice(0, 2 * planes);
      mask = graph.add("Sigmoid", {slice(2 * planes, 3 * planes)});
    }
    const auto stride = pair(graph, "stride", 1);
    const auto padding = pair(graph, "padding", 0);
    const auto dilation = pair(graph, "dilation", 1);
    return graph.add("DeformConv",
                     {graph.value(0), graph.value(weights), offsets, graph.value(weights + 1), mask},
                     {{"strides", Ints{stride[0], stride[1]}},
                      {"pads", Ints{padding[0], padding[1], padding[0], padding[1]}},
                      {"dilations", Ints{dilation[0], dilation[1]}},
                      {"group", graph.integer("groups")},
                      {"offset_group", graph.integer("deformable_groups")}});
  }
};

}  // namespace
}  // namespace inferry::ops

using namespace inferry::ops;
using inferry::op::define;

INFERRY_PLUGIN("bundled-ops", "1",
               define<Elementwise<Activation::leaky_relu>>({.name = "LeakyReLU",
                                                            .attributes = {{"alpha", 0.01}}}),
               define<Elementwise<Activation::hard_sigmoid>>({.name = "HSigmoid"}),
               define<Elementwise<Activation::hard_swish>>({.name = "HSwish"}),
               define<Dcn>({.name = "DCNv2",
                            .inputs = 4,
                            .optional_inputs = 1,
                            .attributes = {{"stride", Ints{1}},
                                           {"padding", Ints{1}},
                                           {"dilation", Ints{1}},
                                           {"groups", 1},
                                           {"deformable_groups", 1}}}))
