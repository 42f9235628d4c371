// A tensor's name goes on meaning its float32 value, and the half gets a new one. So whatever is not
// understood here, such as a subgraph that reads from outside, stays right.
#include "graph/mixed_precision.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <map>
#include <set>

#include "graph/index.h"

namespace inferry::graph {
namespace {

using Names = std::unordered_set<std::string>;

bool is_among(const Node& node, std::initializer_list<std::string_view> ops) {
  return is_standard(node) && std::ranges::find(ops, node.op_type()) != ops.end();
}

bool is_product(const Node& node) { return is_among(node, {"Conv", "ConvTranspose", "Gemm", "MatMul"}); }
bool reads_only_shape(const Node& node) { return is_among(node, {"Shape", "Size"}); }

bool rearranges(const Node& node) {
  return is_among(node, {"DepthToSpace", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice",
                         "SpaceToDepth", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"});
}

/// The inputs that have the type of the result; none for an operator that stays in float32.
std::vector<int> operands_of(const Node& node) {
  const bool takes_all =
      is_product(node) ||
      is_among(node, {"Add", "Clip", "Concat", "Div", "Max", "Min", "Mul", "PRelu", "Sub", "Sum"}) ||
      (is_among(node, {"BatchNormalization"}) && node.output_size() == 1);
  const bool takes_first =
      rearranges(node) || is_among(node, {"Abs", "AveragePool", "Elu", "Erf", "Gelu", "GlobalAveragePool",
                                          "GlobalMaxPool", "HardSigmoid", "HardSwish", "LeakyRelu", "MaxPool",
                                          "Neg", "Pad", "Relu", "Resize", "Sigmoid", "Tanh", "Upsample"});
  std::vector<int> operands;
  for (int i = 0; i < node.input_size(); ++i) {
    const bool is_operand = takes_all || (takes_first && i == 0) || (is_among(node, {"Pad"}) && i == 2);
    if (is_operand && !node.input(i).empty()) operands.push_back(i);
  }
  return operands;
}

/// The inputs that are places in a picture or a tensor, which 11 bits would move.
std::vector<std::string> positions_of(const Node& node) {
  if (is_among(node, {"Ceil", "Cos", "Floor", "NonMaxSuppression", "Round", "Sin"})) return reads_of(node);
  if (is_among(node, {"GridSample", "RoiAlign"}) && node.input_size() > 1) return {node.input(1)};
  return {};
}

/// The tensor before any rearranging.
std::string origin_of(const Index& index, std::string tensor) {
  for (int steps = 0; steps < 16; ++steps) {  // A damaged graph may have a cycle.
    const Node* node = index.producer(tensor);
    if (node == nullptr || !rearranges(*node) || node->input_size() == 0) break;
    tensor = node->input(0);
  }
  return tensor;
}

bool comes_from(const Index& index, const std::string& tensor, std::string_view op) {
  const Node* node = index.producer(origin_of(index, tensor));
  return node != nullptr && node->op_type() == op;
}

/// The nodes between the last products and the outputs or positions.
std::set<const Node*> exact_nodes(const onnx::GraphProto& graph, const Index& index) {
  std::vector<std::string> pending;
  for (const auto& output : graph.output()) pending.push_back(output.name());
  for (const Node& node : graph.node()) std::ranges::move(positions_of(node), std::back_inserter(pending));
  // YOLOv8 and its kin take a box's side as the mean of a distribution, with a product.
  const auto takes_a_mean = [&](const Node& node) {
    return node.input_size() > 1 && comes_from(index, node.input(0), "Softmax") &&
           index.constant(origin_of(index, node.input(1))) != nullptr;
  };
  std::set<const Node*> exact;
  while (!pending.empty()) {
    const Node* node = index.producer(pending.back());
    pending.pop_back();
    if (node == nullptr || reads_only_shape(*node) || (is_product(*node) && !takes_a_mean(*node))) continue;
    if (exact.insert(node).second) std::ranges::move(reads_of(*node), std::back_inserter(pending));
  }
  return exact;
}

bool is_in_side_file(const onnx::TensorProto& tensor) {
  return tensor.data_location() == onnx::TensorProto::EXTERNAL;
}

std::vector<float> floats_in(const onnx::TensorProto& tensor) {
  if (tensor.raw_data().size() < sizeof(float))
    return {tensor.float_data().begin(), tensor.float_data().end()};
  std::vector<float> values(tensor.raw_data().size() / sizeof(float));
  std::memcpy(values.data(), tensor.raw_data().data(), values.size() * sizeof(float));
  return values;
}

std::uint16_t bfloat16_bits(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return static_cast<std::uint16_t>((bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U);  // Ties go to even.
}

class Halver {
 public:
  Halver(const onnx::GraphProto& graph, onnx::TensorProto::DataType type, std::string suffix)
      : index_(graph), type_(type), suffix_(std::move(suffix)) {
    const std::set<const Node*> exact = exact_nodes(graph, index_);
    for (const Node& node : graph.node()) {
      if (!exact.contains(&node) && suits(node)) {
        add_in_half(node);
        continue;
      }
      Node& kept = *added_.add_node() = node;
      if (reads_only_shape(node) && node.input_size() == 1 && computed_.contains(node.input(0)))
        kept.set_input(0, node.input(0) + suffix_);
    }
  }

  bool has_converted() const { return !computed_.empty(); }

  /// It spoils the index, so it comes last.
  void apply_to(onnx::GraphProto& graph) {
    graph.mutable_node()->Swap(added_.mutable_node());
    for (auto& weight : *added_.mutable_initializer()) *graph.add_initializer() = std::move(weight);
    Names unread = halved_;
    for (const auto& output : graph.output()) unread.erase(output.name());
    for (const Node& node : graph.node()) {
      for (const std::string& name : reads_of(node)) unread.erase(name);
    }
    const auto is_unread = [&](const auto& it) { return unread.contains(it.name()); };
    remove_if(*graph.mutable_node(),
              [&](const Node& node) { return node.output_size() == 1 && unread.contains(node.output(0)); });
    remove_if(*graph.mutable_initializer(), is_unread);
    remove_if(*graph.mutable_value_info(), is_unread);
  }

 private:
  /// Small values may round to nothing beside larger ones, but for a divisor's.
  bool holds(const onnx::TensorProto& constant, bool divides) const {
    const bool is_float16 = type_ == onnx::TensorProto::FLOAT16;
    const float most = is_float16 ? 65504 : 3e38F;
    const float least = is_float16 ? 0x1p-14F : 0x1p-126F;
    float largest = 0;
    for (const float value : floats_in(constant)) {
      if (!(std::abs(value) <= most) || (divides && std::abs(value) < least)) return false;
      largest = std::max(largest, std::abs(value));
    }
    return largest == 0 || largest >= least;
  }

  /// A product takes any floats. Another node follows only where all that it reads is in half already.
  bool suits(const Node& node) const {
    const bool multiplies = is_product(node);
    if (is_among(node, {"Mul"}) && node.input_size() == 2 && node.input(0) == node.input(1)) return false;
    bool has_half = false;
    bool has_weight = false;
    for (const int i : operands_of(node)) {
      const std::string& name = node.input(i);
      const bool divides = node.op_type() == "Div" && i == 1;
      if (const onnx::TensorProto* constant = index_.constant(origin_of(index_, name))) {
        if (constant->data_type() != onnx::TensorProto::FLOAT) return false;
        if (is_in_side_file(*constant) ? !multiplies : !holds(*constant, divides)) return false;
        has_weight = true;
      } else if (computed_.contains(name) && !divides) {
        has_half = true;
      } else if (!multiplies || comes_from(index_, name, "DequantizeLinear")) {
        return false;
      }
    }
    return node.output_size() > 0 && (has_half || (multiplies && has_weight));
  }

  void add_cast(const std::string& from, const std::string& to, onnx::TensorProto::DataType type) {
    Node& cast = *added_.add_node();
    cast.set_op_type("Cast");
    cast.set_name(from + suffix_ + "_cast");
    cast.add_input(from);
    cast.add_output(to);
    onnx::AttributeProto& attribute = *cast.add_attribute();
    attribute.set_name("to");
    attribute.set_type(onnx::AttributeProto::INT);
    attribute.set_i(type);
  }

  void add_weight(const onnx::TensorProto& constant, const std::string& name) {
    std::vector<std::uint16_t> bits;
    for (const float value : floats_in(constant))
      bits.push_back(type_ == onnx::TensorProto::FLOAT16 ? Float16::from(value).bits : bfloat16_bits(value));
    onnx::TensorProto& weight = *added_.add_initializer();
    weight.set_name(name);
    weight.set_data_type(type_);
    *weight.mutable_dims() = constant.dims();
    weight.mutable_raw_data()->assign(reinterpret_cast<const char*>(bits.data()), bits.size() * 2);
  }

  std::string half_of(const std::string& tensor) {
    std::string half = tensor + suffix_;
    if (!halved_.insert(tensor).second) return half;
    const onnx::TensorProto* constant = index_.constant(tensor);
    if (constant != nullptr && !is_in_side_file(*constant)) {
      add_weight(*constant, half);
    } else {
      add_cast(tensor, half, type_);
    }
    return half;
  }

  void add_in_half(const Node& original) {
    Node node = original;
    for (const int i : operands_of(original)) node.set_input(i, half_of(original.input(i)));
    const int results = node.op_type() == "Split" ? node.output_size() : 1;  // MaxPool's second is indices.
    std::vector<std::string> names(original.output().begin(), original.output().begin() + results);
    for (int i = 0; i < results; ++i) node.set_output(i, names[i] + suffix_);
    // In a graph that is out of order, an earlier node may have cast a result already.
    if (std::ranges::any_of(names, [&](const std::string& name) { return halved_.contains(name); })) {
      *added_.add_node() = original;
      return;
    }
    *added_.add_node() = std::move(node);
    for (const std::string& name : names) {
      add_cast(name + suffix_, name, onnx::TensorProto::FLOAT);
      halved_.insert(name);
      computed_.insert(name);
    }
  }

  const Index index_;
  onnx::TensorProto::DataType type_;
  std::string suffix_;
  onnx::GraphProto added_;
  Names halved_;    // Those that have a half.
  Names computed_;  // Those among them whose half comes first.
};

/// Before operator set 6, a Cast names its type in words.
bool has_numbered_casts(const onnx::ModelProto& model) {
  return std::ranges::any_of(model.opset_import(), [](const auto& set) {
    return (set.domain().empty() || set.domain() == "ai.onnx") && set.version() >= 6;
  });
}

}  // namespace

std::string to_mixed_precision(std::string model, Precision precision) {
  const bool is_float16 = precision == Precision::float16;
  onnx::ModelProto proto;
  if ((!is_float16 && precision != Precision::bfloat16) || !proto.ParseFromString(model) ||
      !has_numbered_casts(proto))
    return model;
  std::string suffix = "__half";
  for (int i = 2; model.find(suffix) != std::string::npos; ++i) suffix = "__half" + std::to_string(i);
  Halver halver(proto.graph(), is_float16 ? onnx::TensorProto::FLOAT16 : onnx::TensorProto::BFLOAT16, suffix);
  if (!halver.has_converted()) return model;
  halver.apply_to(*proto.mutable_graph());
  return proto.SerializeAsString();
}

}  // namespace inferry::graph
