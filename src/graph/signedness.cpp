#include "graph/signedness.h"

#include <algorithm>
#include <array>
#include <set>

#include "graph/index.h"

namespace inferry::graph {
namespace {

using onnx::TensorProto;

constexpr int none = -1;

/// Where an op takes a weight and its zero point.
struct WeightSlots {
  std::string_view op;
  int weight;
  int zero_point;
  int activation_zero_point = none;  ///< Where the activations may be signed, which needs signed weights.
};

constexpr std::array<WeightSlots, 11> weight_slots{{{"DequantizeLinear", 0, 2},
                                                    {"QLinearConv", 3, 5, 2},
                                                    {"QLinearMatMul", 3, 5, 2},
                                                    {"ConvInteger", 1, 3, 2},
                                                    {"MatMulInteger", 1, 3, 2},
                                                    {"QGemm", 3, 5, 2},
                                                    {"QAttention", 1, 7, 6},
                                                    {"MatMulIntegerToFloat", 1, 5, 4},
                                                    {"DynamicQuantizeMatMul", 1, 3},
                                                    {"DynamicQuantizeLSTM", 1, 9},
                                                    {"DynamicQuantizeLSTM", 2, 11}}};

bool has_signed_constants(const onnx::GraphProto& graph) {
  const auto holds_one = [](const onnx::AttributeProto& attribute) {
    return attribute.t().data_type() == TensorProto::INT8 || has_signed_constants(attribute.g());
  };
  return std::ranges::count(graph.initializer(), TensorProto::INT8, &TensorProto::data_type) > 0 ||
         std::ranges::any_of(graph.node(), [&](const Node& node) {
           return std::ranges::any_of(node.attribute(), holds_one);
         });
}

std::string input_of(const Node& node, int slot) { return slot < node.input_size() ? node.input(slot) : ""; }

void set_input(Node& node, int slot, const std::string& name) {
  while (node.input_size() <= slot) node.add_input();
  node.set_input(slot, name);
}

std::string bytes_of(const TensorProto& tensor) {
  return tensor.has_raw_data() ? tensor.raw_data()
                               : std::string(tensor.int32_data().begin(), tensor.int32_data().end());
}

/// Two products of 255 and 64 still fit.
bool could_be_clipped(const TensorProto& weight) {
  const auto is_large = [](char value) { return std::abs(static_cast<std::int8_t>(value)) > 64; };
  return weight.dims_size() > 1 && std::ranges::any_of(bytes_of(weight), is_large);
}

/// Rewrites one graph, whose nodes may also read the constants of those around it.
class Rewriter {
 public:
  Rewriter(onnx::GraphProto& graph, Unsigned which, Rewriter* outer)
      : graph_(graph), index_(graph), which_(which), outer_(outer) {}

  void run() {
    for (Node& node : *graph_.mutable_node()) {
      if (node.op_type() == "QuantizeLinear") rewrite_quantizer(node);
      for (const WeightSlots& slots : weight_slots) {
        if (which_.weights && slots.op == node.op_type()) rewrite(node, slots);
      }
      for (auto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) Rewriter(*attribute.mutable_g(), which_, this).run();
      }
    }
    for (Node& node : *graph_.mutable_node()) {
      if (retyped_.contains(input_of(node, 0))) shift_zero_point(node);
    }
    const Index now(graph_);
    remove_if(*graph_.mutable_initializer(), [&](const TensorProto& tensor) {
      return copies_.contains(&tensor) && now.consumers(tensor.name()).empty() && !is_output(tensor.name());
    });
    remove_if(*graph_.mutable_value_info(),
              [&](const auto& value) { return retyped_.contains(value.name()); });
  }

 private:
  struct Constant {
    const TensorProto* tensor = nullptr;
    Rewriter* owner = nullptr;

    bool is(TensorProto::DataType type) const {
      return tensor != nullptr && tensor->data_type() == type &&
             tensor->data_location() != TensorProto::EXTERNAL;
    }
  };

  bool is_output(const std::string& name) const {
    return std::ranges::count(graph_.output(), name, &onnx::ValueInfoProto::name) > 0;
  }

  Constant find(const std::string& name) {
    // PyTorch stores equal constants once, and gives the others as Identity nodes.
    const Node* source = index_.producer(name);
    const bool is_alias = source != nullptr && source->op_type() == "Identity";
    const std::string original = is_alias ? input_of(*source, 0) : name;
    if (const TensorProto* tensor = index_.constant(original)) return {tensor, this};
    return outer_ != nullptr ? outer_->find(original) : Constant{};
  }

  TensorProto& add_unsigned() {
    Rewriter* outermost = this;
    while (outermost->outer_ != nullptr) outermost = outermost->outer_;
    TensorProto& tensor = *graph_.add_initializer();
    tensor.set_name("inferry/unsigned/" + std::to_string(outermost->added_++));
    tensor.set_data_type(TensorProto::UINT8);
    return tensor;
  }

  static std::string unsigned_copy(const Constant& constant) {
    std::string& name = constant.owner->copies_[constant.tensor];
    if (!name.empty()) return name;
    TensorProto& copy = constant.owner->add_unsigned();
    *copy.mutable_dims() = constant.tensor->dims();
    copy.set_raw_data(bytes_of(*constant.tensor));
    for (char& value : *copy.mutable_raw_data()) value = static_cast<char>(value ^ 0x80);
    return name = copy.name();
  }

  /// For a zero point that is left out. Empty if its shape, which is that of the scale, is not known.
  std::string middle_for(const Node& node) {
    const TensorProto scalar;
    const TensorProto* scale =
        node.op_type() == "DequantizeLinear" ? find(input_of(node, 1)).tensor : &scalar;
    if (scale == nullptr) return {};
    const std::size_t held = std::max<std::size_t>(scale->ByteSizeLong(), 1);
    std::size_t count = 1;
    for (const std::int64_t length : scale->dims()) {
      if (__builtin_mul_overflow(count, length, &count) || count > held) return {};
    }
    TensorProto& middle = add_unsigned();
    *middle.mutable_dims() = scale->dims();
    middle.set_raw_data(std::string(count, '\x80'));
    return middle.name();
  }

  bool has_unsigned_activations(const Node& node, const WeightSlots& slots) {
    if (slots.activation_zero_point == none) return true;
    const std::string zero_point = input_of(node, slots.activation_zero_point);
    const Node* source = index_.producer(zero_point);
    return find(zero_point).is(TensorProto::UINT8) ||
           (source != nullptr && source->op_type() == "DynamicQuantizeLinear");
  }

  void rewrite(Node& node, const WeightSlots& slots) {
    const Constant weight = find(input_of(node, slots.weight));
    if (!weight.is(TensorProto::INT8) || !has_unsigned_activations(node, slots)) return;
    // An LSTM's two weights must have one type.
    if (node.op_type() != "DynamicQuantizeLSTM" && !could_be_clipped(*weight.tensor)) return;
    const std::string given = input_of(node, slots.zero_point);
    const Constant zero_point = find(given);
    const std::string shifted = zero_point.is(TensorProto::INT8) ? unsigned_copy(zero_point)
                                : given.empty()                  ? middle_for(node)
                                                                 : "";
    if (shifted.empty()) return;
    set_input(node, slots.zero_point, shifted);
    set_input(node, slots.weight, unsigned_copy(weight));
  }

  bool has_signed_zero_point(const Node& node) { return find(input_of(node, 2)).is(TensorProto::INT8); }

  void shift_zero_point(Node& node) {
    if (has_signed_zero_point(node)) node.set_input(2, unsigned_copy(find(node.input(2))));
  }

  /// What it quantizes is a weight in a model that was trained for quantization, which keeps them as floats.
  void rewrite_quantizer(Node& quantize) {
    const bool is_wanted =
        find(input_of(quantize, 0)).tensor != nullptr ? which_.weights : which_.activations;
    if (!is_wanted || !has_signed_zero_point(quantize) || quantize.output_size() != 1 ||
        is_output(quantize.output(0)))
      return;
    const auto dequantizes = [&](const Node* reader) {
      return reader->op_type() == "DequantizeLinear" && has_signed_zero_point(*reader);
    };
    if (!std::ranges::all_of(index_.consumers(quantize.output(0)), dequantizes)) return;
    shift_zero_point(quantize);
    remove_if(*quantize.mutable_attribute(), [](const auto& it) { return it.name() == "output_dtype"; });
    retyped_.insert(quantize.output(0));
  }

  onnx::GraphProto& graph_;
  const Index index_;
  Unsigned which_;
  Rewriter* outer_;
  std::map<const TensorProto*, std::string> copies_;
  std::set<std::string> retyped_;
  int added_ = 0;
};

}  // namespace

std::string serialize_unsigned(const Graph& graph, Unsigned which) {
  std::string bytes = graph.serialize();
  onnx::ModelProto whole;
  const bool is_needed = (which.weights || which.activations) && has_signed_constants(graph.proto().graph());
  if (!is_needed || !whole.ParseFromString(bytes)) return bytes;
  std::string().swap(bytes);
  Rewriter(*whole.mutable_graph(), which, nullptr).run();
  return whole.SerializeAsString();
}

}  // namespace inferry::graph
