// What an op sees of its node while a program is built.
#pragma once

#include <set>

#include "builtin/ops/model.h"
#include "core/ops/op_kernel.h"

namespace inferry::builtin {

class Call {
 public:
  Call(Builder& builder_to_use, const Node& own, Index opset_version, const OpKernels& custom_kernels,
       Values& values)
      : builder(builder_to_use), node(own), opset(opset_version), kernels(custom_kernels), values_(values) {}

  Builder& builder;
  const Node& node;
  const Index opset;
  const OpKernels& kernels;

  bool has(std::size_t input) const { return input < node.inputs.size() && !node.inputs[input].empty(); }
  Value& value(std::size_t input) const;
  DataType type(std::size_t input = 0) const { return value(input).type; }
  Shape shape(std::size_t input = 0) const { return shape_of(value(input).parts); }

  /// As one view, which may take a copy.
  View view(std::size_t input = 0) const { return view_of(builder, value(input)); }
  static View view_of(Builder& builder, Value& value);

  /// The same, where the op has no meaning for integers, or the engine would get them wrong.
  View floats(std::size_t input = 0) const;

  const Attribute* attribute(const std::string& name);
  double number(const std::string& name, double otherwise);
  Index integer(const std::string& name, Index otherwise);
  std::string text(const std::string& name, const std::string& otherwise);

  /// From the attribute, or else from the constant input that later opsets have in its place.
  std::optional<std::vector<double>> numbers(const std::string& name, std::size_t input = SIZE_MAX);
  std::optional<Shape> integers(const std::string& name, std::size_t input = SIZE_MAX);
  Shape needed(const std::string& name, std::size_t input);

  /// Of the first input's type, unless another is given.
  void give(View view, std::optional<DataType> type = {}, std::size_t output = 0);
  void give(Value value, std::size_t output = 0);

  /// An attribute that was never asked for may change the result, so it is a reason to refuse the graph.
  void check_attributes() const;

 private:
  Values& values_;
  std::set<std::string> asked_;
};

/// Negative ones count from the end.
std::size_t axis_in(Index axis, std::size_t rank);
Axes axes_in(const Shape& axes, std::size_t rank);

using Lowering = std::function<void(Call&)>;
using Lowerings = std::map<std::string, Lowering>;

// One for each file of ops.
Lowerings arithmetic_ops();
Lowerings constant_ops();
Lowerings custom_ops();
Lowerings filter_ops();
Lowerings matrix_ops();
Lowerings resize_ops();
Lowerings selection_ops();
Lowerings shape_ops();
Lowerings type_ops();

}  // namespace inferry::builtin
