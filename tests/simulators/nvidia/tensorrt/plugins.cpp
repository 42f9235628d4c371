// What a builder asks a plugin.
#include "plugins.h"

#include <deque>

#include "graph/types.h"

namespace inferry::simulator::trt {
namespace {

/// Pairs of a kind and a number, in postfix order. The other kinds are those of `nv::DimensionOperation`.
using Formula = std::vector<std::int64_t>;
constexpr std::int64_t constant_term = -1;
constexpr std::int64_t axis_term = -2;  // Its number is the input's times `MAX_DIMS`, and the axis.

template <class Terms>
std::int64_t evaluate(const Terms& terms, const std::vector<Shape>& inputs) {
  std::vector<std::int64_t> stack;
  for (auto term = terms.begin(); term != terms.end(); term += 2) {
    if (term[0] < 0) {
      const std::int64_t number = term[1];
      stack.push_back(term[0] == constant_term
                          ? number
                          : inputs.at(number / nv::Dims::MAX_DIMS).at(number % nv::Dims::MAX_DIMS));
      continue;
    }
    const std::int64_t b = stack.back();
    stack.pop_back();
    std::int64_t& a = stack.back();
    const std::int64_t floored = b == 0 ? 0 : (a - (a % b + b) % b) / b;
    a = std::array{a + b, a * b, std::max(a, b), std::min(a, b), a - b, floored}.at(term[0]);
  }
  return stack.at(0);
}

struct Expression final : nv::IDimensionExpr {
  explicit Expression(Formula its) : formula(std::move(its)) {}
  bool isConstant() const override { return formula.size() == 2 && formula[0] == constant_term; }
  std::int64_t getConstantValue() const override {
    require(isConstant(), "only a constant has a value");
    return formula[1];
  }

  Formula formula;
};

const Formula& formula_of(const nv::IDimensionExpr& any) {
  return static_cast<const Expression&>(any).formula;
}

struct Expressions final : nv::IExprBuilder {
  const nv::IDimensionExpr* constant(std::int64_t value) override {
    return &made.emplace_back(Formula{constant_term, value});
  }

  const nv::IDimensionExpr* operation(nv::DimensionOperation kind, const nv::IDimensionExpr& a,
                                      const nv::IDimensionExpr& b) override {
    Formula joined = formula_of(a);
    for (const std::int64_t term : formula_of(b)) joined.push_back(term);
    joined.push_back(static_cast<std::int64_t>(kind));
    joined.push_back(0);
    return a.isConstant() && b.isConstant() ? constant(evaluate(joined, {})) : &made.emplace_back(joined);
  }

  std::deque<Expression> made;
};

onnx::AttributeProto& add_attribute(Node& node, const std::string& name) {
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  return attribute;
}

std::string axis_key(int output, int axis) { return fmt::format("axis {} {}", output, axis); }

void store_shape_rule(nv::IPluginV3OneBuild& plugin, Node& node, const Tensors& least, const Tensors& most) {
  Expressions expressions;
  std::vector<nv::DimsExprs> inputs;
  for (const std::string& name : node.input()) {
    const Shape& shape = least.at(name).shape;
    const std::int64_t first = std::ssize(inputs) * nv::Dims::MAX_DIMS;
    nv::DimsExprs& dims = inputs.emplace_back(nv::DimsExprs{to_dims(shape).nbDims, {}});
    for (int axis = 0; axis < dims.nbDims; ++axis) {
      dims.d[axis] = shape[axis] == most.at(name).shape[axis]
                         ? expressions.constant(shape[axis])
                         : &expressions.made.emplace_back(Formula{axis_term, first + axis});
    }
  }
  std::vector<nv::DimsExprs> outputs(node.output_size());
  if (plugin.getOutputShapes(inputs.data(), node.input_size(), nullptr, 0, outputs.data(), node.output_size(),
                             expressions) != 0)
    fail("the plugin of {} gives no shapes", node.name());
  for (int i = 0; i < node.output_size(); ++i) {
    for (int axis = 0; axis < outputs[i].nbDims; ++axis) {
      onnx::AttributeProto& stored = add_attribute(node, axis_key(i, axis));
      for (const std::int64_t term : formula_of(*outputs[i].d[axis])) stored.add_ints(term);
    }
  }
}

/// Inputs and then outputs, with -1 for the axes that vary.
std::vector<nv::DynamicPluginTensorDesc> describe_ranges(const Node& node, const Tensors& least,
                                                         const Tensors& most) {
  std::vector<nv::DynamicPluginTensorDesc> all;
  const auto add = [&](const TensorInfo& small, const TensorInfo& large) {
    Shape open = small.shape;
    for (std::size_t axis = 0; axis < open.size(); ++axis) {
      if (open[axis] != large.shape[axis]) open[axis] = dynamic;
    }
    all.push_back({{to_dims(open), to_nv_type(small.type), nv::TensorFormat::kLINEAR, 1},
                   to_dims(small.shape),
                   to_dims(large.shape),
                   to_dims(small.shape)});
  };
  for (const std::string& name : node.input()) add(least.at(name), most.at(name));
  const std::vector<TensorInfo> small = plugin_outputs(node, least);
  const std::vector<TensorInfo> large = plugin_outputs(node, most);
  for (std::size_t i = 0; i < small.size(); ++i) add(small[i], large[i]);
  return all;
}

/// The plugin may look only at the positions up to the one that it is asked about.
bool supports(nv::IPluginV3OneBuild& plugin, const Node& node,
              const std::vector<nv::DynamicPluginTensorDesc>& tensors) {
  std::vector<nv::DynamicPluginTensorDesc> shown = tensors;
  for (nv::DynamicPluginTensorDesc& tensor : shown)
    tensor.desc = {{}, nv::DataType::kBF16, nv::TensorFormat::kCHW32, 0};
  for (int position = 0; position < std::ssize(tensors); ++position) {
    shown[position] = tensors[position];
    if (!plugin.supportsFormatCombination(position, shown.data(), node.input_size(), node.output_size()))
      return false;
  }
  return true;
}

void make_cast(Node& identity, DataType type) {
  identity.set_op_type("Cast");
  onnx::AttributeProto& to = add_attribute(identity, "to");
  to.set_type(onnx::AttributeProto::INT);
  to.set_i(graph::to_onnx_type(type));
}

/// A weakly typed network moves a plugin to half precision if that lets it.
void move_to_half(nv::IPluginV3OneBuild& plugin, onnx::GraphProto& graph, int index,
                  std::vector<nv::DynamicPluginTensorDesc>& tensors) {
  Node& node = *graph.mutable_node(index);
  std::vector<nv::DynamicPluginTensorDesc> halves = tensors;
  for (nv::DynamicPluginTensorDesc& tensor : halves) {
    if (tensor.desc.type != nv::DataType::kFLOAT) return;
    tensor.desc.type = nv::DataType::kHALF;
  }
  if (!supports(plugin, node, halves)) return;
  tensors = halves;
  for (int i = 1; i <= node.input_size(); ++i) make_cast(*graph.mutable_node(index - i), DataType::float16);
  for (int i = 1; i <= node.output_size(); ++i) make_cast(*graph.mutable_node(index + i), DataType::float32);
  add_attribute(node, "half");
}

void store_identity_and_fields(nv::IPluginV3& plugin, Node& node) {
  const auto& core =
      *static_cast<nv::IPluginV3OneCore*>(plugin.getCapabilityInterface(nv::PluginCapabilityType::kCORE));
  onnx::AttributeProto& identity = add_attribute(node, "identity");
  for (const char* part : {core.getPluginName(), core.getPluginVersion(), core.getPluginNamespace()})
    identity.add_strings(part);
  const nv::PluginFieldCollection* fields = running(plugin).getFieldsToSerialize();
  if (fields == nullptr) fail("the plugin of {} cannot be stored", node.name());
  onnx::AttributeProto& stored = add_attribute(node, "fields");
  for (const nv::PluginField& field : std::span(fields->fields, fields->nbFields)) {
    stored.add_strings(field.name);
    stored.add_strings(field.data, field.length);
  }
}

}  // namespace

void build_plugin(nv::IPluginV3& plugin, onnx::GraphProto& graph, int index, const Tensors& least,
                  const Tensors& most, bool prefers_half) {
  auto& asked =
      *static_cast<nv::IPluginV3OneBuild*>(plugin.getCapabilityInterface(nv::PluginCapabilityType::kBUILD));
  Node& node = *graph.mutable_node(index);
  const int inputs = node.input_size();
  const int outputs = node.output_size();
  std::vector<nv::DataType> types(inputs + outputs);
  for (int i = 0; i < inputs; ++i) types[i] = to_nv_type(least.at(node.input(i)).type);
  if (asked.getNbOutputs() != outputs ||
      asked.getOutputDataTypes(&types[inputs], outputs, types.data(), inputs) != 0)
    fail("the plugin of {} has other outputs than its node", node.name());
  onnx::AttributeProto& stored_types = add_attribute(node, "types");
  for (int i = 0; i < outputs; ++i) stored_types.add_ints(static_cast<std::int64_t>(types[inputs + i]));
  store_shape_rule(asked, node, least, most);

  std::vector<nv::DynamicPluginTensorDesc> tensors = describe_ranges(node, least, most);
  if (prefers_half) move_to_half(asked, graph, index, tensors);
  if (!supports(asked, node, tensors) ||
      asked.configurePlugin(tensors.data(), inputs, &tensors[inputs], outputs) != 0)
    fail("the plugin of {} supports no format", node.name());
  const std::size_t workspace = asked.getWorkspaceSize(tensors.data(), inputs, &tensors[inputs], outputs);
  if (workspace > std::size_t{1} << 30U) fail("the plugin of {} wants too much workspace", node.name());
  add_attribute(node, "workspace").set_i(static_cast<std::int64_t>(workspace));
  store_identity_and_fields(plugin, node);
}

std::vector<TensorInfo> plugin_outputs(const Node& node, const Tensors& known) {
  std::vector<Shape> inputs;
  for (const std::string& name : node.input()) inputs.push_back(known.at(name).shape);
  std::vector<TensorInfo> outputs;
  for (int i = 0; i < node.output_size(); ++i) {
    const DataType type = from_nv_type(static_cast<nv::DataType>(attribute_of(node, "types")->ints(i)));
    TensorInfo& output = outputs.emplace_back(
        TensorInfo{node.output(i), attribute_of(node, "half") != nullptr ? DataType::float16 : type});
    for (int axis = 0; attribute_of(node, axis_key(i, axis)) != nullptr; ++axis)
      output.shape.push_back(evaluate(attribute_of(node, axis_key(i, axis))->ints(), inputs));
  }
  return outputs;
}

}  // namespace inferry::simulator::trt
