#include <inferry/op.hpp>

namespace op = inferry::op;

struct HSwish {
  static void shape(const op::Shapes& in) {
    in.require(in.rank(0) == 4 && in.rank(1) == 4 && in.dim(1, 1).may_equal(in.dim(0, 1)) &&
                   in.dim(1, 2).may_equal(in.dim(0, 2)) && in.dim(1, 3).may_equal(1),
               "the weight must be [rows,C,H,1]");
    in.require(in.text("mode") == "add" || in.text("mode") == "multiply", "mode must be add or multiply");
  }

  // The set-up sees the weights, so it can work on them once.
  explicit HSwish(const op::Node& node) : adds(node.text("mode") == "add") {
    const auto weight = node.input(1);
    if (weight.empty()) throw std::runtime_error("the weight must be a constant");
    shift.resize(weight.size() / node.inputs()[1].shape[0]);
    const std::size_t used = std::min<std::size_t>(weight.size(), node.integer("rows") * shift.size());
    for (std::size_t i = 0; i < used; ++i) shift[i % shift.size()] += node.real("scale") * weight[i];
  }

  void cpu(const op::Node& node) const {
    const auto x = node.input(0);
    const auto y = node.output();
    for (std::size_t i = 0, width = node.inputs()[0].shape[3]; i < x.size(); ++i) {
      const float swish = x[i] * std::clamp(x[i] + 3, 0.0F, 6.0F) / 6;
      y[i] = adds ? swish + shift[i / width % shift.size()] : swish * shift[i / width % shift.size()];
    }
  }

  bool adds;
  std::vector<float> shift;
};

INFERRY_PLUGIN("tutorial", "1.0",
               op::define<HSwish>({.name = "HSwish",
                                   .inputs = 2,
                                   .attributes = {{"mode", "add"}, {"rows", 1}, {"scale", 1.0}}}))
