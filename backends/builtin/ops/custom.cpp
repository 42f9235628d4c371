// The one wrapper op, through which every custom op's own kernel runs.
#include "builtin/ops/call.h"
#include "core/data/tensor.h"

namespace inferry::builtin {
namespace {

class Lent final : public OpRuntime {
 public:
  Lent(const Work& work, const std::vector<View>& outputs) : work_(work), outputs_(outputs) {}

  void* output(std::size_t index, std::span<const std::int64_t> shape) override {
    require(std::ranges::equal(shape, outputs_.at(index).shape),
            "a custom op has changed the shape of its output");
    return work_.at(outputs_[index]);
  }

  void parallel_for(std::size_t count, void (*body)(void*, std::size_t), void* user) override {
    work_.threads.for_each(static_cast<Index>(count), [&](Index item, int) { body(user, item); });
  }

 private:
  const Work& work_;
  const std::vector<View>& outputs_;
};

void wrapper(Call& call) {
  const auto found = call.kernels.find(call.text(wrapper_attribute, ""));
  require(found != call.kernels.end() && is_float(call.type()), "it runs custom ops only on floats");
  const std::shared_ptr<const OpKernel> kernel = found->second;
  std::vector<View> inputs;
  std::vector<Shape> shapes;
  for (std::size_t i = 0; i < call.node.inputs.size(); ++i) {
    const View view = !is_float(call.type(i)) && call.view(i).is_constant() ? call.view(i) : call.floats(i);
    inputs.push_back(call.builder.arranged(view, plain_order(view.rank())));
    shapes.push_back(view.shape);
  }
  std::vector<View> outputs;
  for (const Shape& shape : kernel->output_shapes(shapes)) {
    outputs.push_back(call.builder.allocate(shape, plain_order(shape.size())));
    call.give(outputs.back(), {}, outputs.size() - 1);
  }
  const auto run = [=](const Work& work, Index) {
    std::vector<inferry_tensor> tensors;
    tensors.reserve(inputs.size());
    for (const View& input : inputs) {
      const DataType type = input.buffer->type;
      tensors.push_back({"", static_cast<int>(type), INFERRY_ANY_LAYOUT, input.rank(), input.shape.data(),
                         work.at(input), product_of(input.shape) * size_of(type), 0, 0});
    }
    Lent lent(work, outputs);
    kernel->run(tensors, lent);
  };
  call.builder.add({.method = "custom op", .reads = inputs, .writes = outputs, .run = run});
}

}  // namespace

Lowerings custom_ops() { return {{wrapper_type, wrapper}}; }

}  // namespace inferry::builtin
