#include "builtin/ops/compile.h"

#include <algorithm>

#include "builtin/ops/call.h"
#include "core/data/tensor.h"

namespace inferry::builtin {
namespace {

const Lowerings& lowerings() {
  static const Lowerings all = [] {
    Lowerings merged;
    for (const auto file : {arithmetic_ops, constant_ops, custom_ops, filter_ops, matrix_ops, resize_ops,
                            selection_ops, shape_ops, type_ops})
      merged.merge(file());
    return merged;
  }();
  return all;
}

/// Pictures are taken with their channels last. It is a guess, and a wrong one costs only a copy.
Axes order_of_input(const Shape& shape) {
  return shape.size() == 4 && (shape[1] <= 4 || shape[3] != 3) ? channels_last : plain_order(shape.size());
}

}  // namespace

void check_supported(const Model& model) {
  std::set<std::string> missing;
  for (const Node& node : model.nodes) {
    if (!lowerings().contains(node.op)) missing.insert(node.op);
  }
  require(missing.empty(), "it lacks the op{} {}", missing.size() > 1 ? "s" : "", fmt::join(missing, ", "));
  // Before that, broadcasting had other rules.
  require(model.opset >= 7 || model.opset == 0, "it reads opsets from 7 on, and this is {}", model.opset);
  for (const TensorInfo& input : model.inputs) {
    using enum DataType;
    require(std::ranges::count(std::array{float32, float16, uint8, int8}, input.type) > 0,
            "it takes no input of {}, as \"{}\" is", to_string(input.type), input.name);
  }
}

Program compile(const Model& model, Values constants, const std::vector<Shape>& shapes,
                const OpKernels& kernels, Builder builder) {
  Values values = std::move(constants);
  std::vector<View> inputs;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    inputs.push_back(builder.allocate(shapes[i], order_of_input(shapes[i])));
    values[model.inputs[i].name] = {model.inputs[i].type, {{inputs.back()}}};
  }
  std::map<std::string, int> readers;
  for (const TensorInfo& output : model.outputs) ++readers[output.name];
  for (const Node& node : model.nodes) {
    for (const std::string& input : node.inputs) ++readers[input];
  }
  for (const Node& node : model.nodes) {
    builder.name = node.name;
    about(fmt::format("node \"{}\" ({})", node.name, node.op), [&] {
      Call call(builder, node, model.opset, kernels, values);
      lowerings().at(node.op)(call);
      call.check_attributes();
    });
    for (const std::string& input : node.inputs) {
      if (--readers[input] == 0) values.erase(input);
    }
  }
  std::vector<View> outputs;
  for (const TensorInfo& output : model.outputs) {
    const auto found = values.find(output.name);
    require(found != values.end(), "it cannot compute \"{}\"", output.name);
    const bool is_free = is_float(found->second.type) && std::ranges::count(model.untyped, output.name) > 0;
    require(found->second.type == output.type || is_free, "\"{}\" is declared as {}, and is {}", output.name,
            to_string(output.type), to_string(found->second.type));
    outputs.push_back(Call::view_of(builder, found->second));
  }
  return builder.finish(std::move(inputs), std::move(outputs));
}

}  // namespace inferry::builtin
