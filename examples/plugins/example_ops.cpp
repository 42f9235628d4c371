// Two operators that each add a learned bias.
//   inferry check-op MReLU -p example-ops --input 1x3x9x9 --input 1
#include <inferry/op.hpp>

namespace op = inferry::op;

namespace {

/// What the two share: the bias is their second input, and holds one value.
struct Biased {
  static void shape(const op::Shapes& in) {
    in.require(in.rank(1) == 1 && in.dim(1, 0).may_equal(1), "the bias must be [1]");
  }

  template <class Function>
  static void apply(const op::Node& node, Function function) {
    const auto x = node.input(0);
    const auto y = node.output();
    const float bias = node.input(1)[0];
    node.parallel_for(x.size(), [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) y[i] = function(x[i]) + bias;
    });
  }
};

struct MReLU : Biased {
  void cpu(const op::Node& node) const {
    apply(node, [](float x) { return std::max(x, 0.0F); });
  }
  static op::Value lower(const op::Lowering& graph) {
    return graph.add("Add", {graph.add("Relu", {graph.value(0)}), graph.value(1)});
  }
};

/// It takes the place of the bundled HSwish, which has no bias.
struct HSwish : Biased {
  void cpu(const op::Node& node) const {
    apply(node, [](float x) { return x * std::clamp(x + 3, 0.0F, 6.0F) / 6; });
  }
  static op::Value lower(const op::Lowering& graph) {
    const op::Value gate = graph.add("HardSigmoid", {graph.value(0)}, {{"alpha", 1.0 / 6}, {"beta", 0.5}});
    return graph.add("Add", {graph.add("Mul", {graph.value(0), gate}), graph.value(1)});
  }
};

}  // namespace

// The model's nodes carry these attributes, so they are declared, though the arithmetic needs none.
INFERRY_PLUGIN("example-ops", "1.0",
               op::define<MReLU>({.name = "MReLU",
                                  .inputs = 2,
                                  .attributes = {{"kernel_size", 3}, {"eps", 0.0}, {"other", ""}}}),
               op::define<HSwish>({.name = "HSwish",
                                   .inputs = 2,
                                   .attributes = {{"kernel_size", 3}, {"eps", 0.0}, {"info", ""}}}))
