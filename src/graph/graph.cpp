#include "graph/graph.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <set>

#include "core/data/tensor.h"
#include "core/digest.h"
#include "core/error.h"
#include "graph/external_weights.h"
#include "graph/index.h"
#include "graph/soundness.h"
#include "graph/types.h"
#include "graph/wire.h"

namespace inferry::graph {
namespace {

/// Smaller constants stay in the graph, where they can be read: shapes, scales and the like.
constexpr std::size_t smallest_shared_weight = 1024;

bool is_channel_count(std::int64_t size) { return size == 1 || size == 3 || size == 4; }

Layout input_layout(const Shape& shape) {
  if (shape.size() != 4) return Layout::any;
  if (is_channel_count(shape[1]) && !(shape[1] == 1 && shape[3] == 3)) return Layout::nchw;
  return is_channel_count(shape[3]) ? Layout::nhwc : Layout::any;
}

/// Follows a tensor back through operators that keep its axes, to one that defines them.
Layout output_layout(const Index& index, const std::string& name) {
  static const std::set<std::string_view> keeps_axes{"Add",       "Cast",   "Concat", "DequantizeLinear",
                                                     "Identity",  "Mul",    "Relu",   "QuantizeLinear",
                                                     "LeakyRelu", "Sigmoid"};
  const Node* node = index.producer(name);
  for (int steps = 0; node != nullptr && node->input_size() > 0 && steps < 16; ++steps) {
    const auto* permutation = find_attribute(*node, "perm");
    const auto* kernel = find_attribute(*node, "kernel_shape");
    if (kernel != nullptr && kernel->ints_size() == 2) return Layout::nchw;
    if (permutation != nullptr && std::ranges::equal(permutation->ints(), std::array{0, 2, 3, 1})) {
      return Layout::nhwc;
    }
    if (!keeps_axes.contains(node->op_type())) break;
    node = index.producer(node->input(0));
  }
  return Layout::any;
}

std::optional<Quantization> quantization_of(const Index& index, const Node* node, std::string_view op) {
  if (node == nullptr || node->op_type() != op || node->input_size() < 2) return std::nullopt;
  const auto scale = index.numbers(node->input(1));
  const auto zero = node->input_size() > 2 ? index.numbers(node->input(2)) : std::vector<double>{};
  const double zero_point = zero.empty() ? 0 : zero[0];
  if (scale.size() != 1 || !(scale[0] > 0) || !(std::abs(zero_point) <= INT32_MAX)) return std::nullopt;
  return Quantization{static_cast<float>(scale[0]), static_cast<std::int32_t>(zero_point)};
}

TensorInfo declared(const onnx::ValueInfoProto& value) {
  const auto& tensor = value.type().tensor_type();
  // An output that was picked from inside the graph has no type until a runtime infers it.
  const auto type = value.has_type() ? from_onnx_type(tensor.elem_type()) : DataType::float32;
  if (!type) {
    fail(
        "\"{}\" is not a tensor of a supported type (float, integer or bool); cast it in the model, or read "
        "another tensor with --outputs",
        value.name());
  }
  TensorInfo info{.name = value.name(), .type = *type};
  if (!tensor.has_shape()) info.shape = {dynamic};
  for (const auto& axis : tensor.shape().dim())
    info.shape.push_back(axis.dim_value() > 0 ? axis.dim_value() : dynamic);
  return info;
}

/// Old exporters list weights among the inputs, which hides from runtimes that they are constant.
void hide_initializers_from_inputs(onnx::ModelProto& model) {
  std::set<std::string_view> initializers;
  for (const auto& initializer : model.graph().initializer()) initializers.insert(initializer.name());
  remove_if(*model.mutable_graph()->mutable_input(),
            [&](const auto& input) { return initializers.contains(input.name()); });
  model.set_ir_version(std::max<std::int64_t>(model.ir_version(), 4));
}

constexpr int graph_field = onnx::ModelProto::kGraphFieldNumber;
constexpr int initializer_field = onnx::GraphProto::kInitializerFieldNumber;
constexpr int raw_data_field = onnx::TensorProto::kRawDataFieldNumber;

/// Visits the encoded initializers of the main graph, in their order.
template <class Visit>
void for_each_initializer(std::string_view model, const Visit& visit) {
  wire::for_each_field(model, [&](const wire::Field& graph) {
    if (!graph.is(graph_field)) return;
    wire::for_each_field(graph.payload, [&](const wire::Field& tensor) {
      if (tensor.is(initializer_field)) visit(tensor);
    });
  });
}

WeightPlaces places_in(std::string_view bytes, const onnx::GraphProto& parsed,
                       const std::shared_ptr<const File>& file) {
  WeightPlaces places;
  int count = 0;
  for_each_initializer(bytes, [&](const wire::Field& tensor) {
    if (count == parsed.initializer_size()) return;
    const onnx::TensorProto* initializer = &parsed.initializer(count++);
    wire::for_each_field(tensor.payload, [&](const wire::Field& field) {
      if (field.is(raw_data_field) && field.payload.size() >= smallest_shared_weight)
        places[initializer] = {file, static_cast<std::uint64_t>(field.payload.data() - bytes.data())};
    });
  });
  return places;
}

/// An encoded initializer, and what it becomes with its weight.
struct Filling {
  Filling(const wire::Field& tensor, const Weight& its) : replaced(tensor.whole), weight(&its) {
    std::size_t before = 0;  // Fields are written in the order of their numbers.
    bool is_past = false;
    wire::for_each_field(tensor.payload, [&](const wire::Field& field) {
      is_past |= field.number > raw_data_field;
      if (!is_past) before += field.whole.size();
    });
    const std::string data_head = wire::head_of(raw_data_field, its.size());
    head = wire::head_of(initializer_field, tensor.payload.size() + data_head.size() + its.size());
    head.append(tensor.payload.substr(0, before)).append(data_head);
    tail = tensor.payload.substr(before);
  }

  std::size_t growth() const { return head.size() + weight->size() + tail.size() - replaced.size(); }

  std::string_view replaced;
  const Weight* weight;
  std::string head;
  std::string_view tail;
};

}  // namespace

Graph::Graph(std::string_view bytes, const WeightFiles& weight_files)
    : proto_(std::make_unique<onnx::ModelProto>()) {
  const bool is_whole =
      bytes.size() <= INT_MAX && proto_->ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  // What was read of a model that is too deep for protobuf still shows that cause.
  for (const Node& node : proto_->graph().node()) check_nesting(node);
  // The list of operator sets follows the graph, so a file that was cut between them lacks it.
  if (!is_whole || proto_->graph().output_size() == 0 || proto_->opset_import_size() == 0) {
    fail("the ONNX file is truncated or damaged ({} bytes); copy, download or export it again", bytes.size());
  }
  check_inputs(*proto_);
  WeightPlaces places =
      weight_files.model ? places_in(bytes, proto_->graph(), weight_files.model) : WeightPlaces{};
  if (!load_external_weights(*proto_, weight_files, places))
    weight_folder_ = fs::absolute(weight_files.folder);
  hide_initializers_from_inputs(*proto_);
  for (auto& initializer : *proto_->mutable_graph()->mutable_initializer()) {
    if (initializer.raw_data().size() >= smallest_shared_weight) {
      const std::unique_ptr<std::string> data(initializer.release_raw_data());
      weights_[initializer.name()] = std::make_shared<Weight>(std::move(*data), places[&initializer]);
    }
  }
}

Graph::Graph(const Graph& other)
    : proto_(std::make_unique<onnx::ModelProto>(*other.proto_)),
      weights_(other.weights_),
      weight_folder_(other.weight_folder_) {}
Graph::Graph(Graph&& other) noexcept = default;
Graph& Graph::operator=(Graph&& other) noexcept = default;
Graph::~Graph() = default;

std::vector<TensorInfo> Graph::inputs() const {
  const Index index(proto_->graph());
  std::vector<TensorInfo> tensors;
  for (const auto& value : proto_->graph().input()) {
    TensorInfo& info = tensors.emplace_back(declared(value));
    info.layout = input_layout(info.shape);
    for (const Node* reader : index.consumers(info.name)) {
      if (reader->input_size() > 0 && reader->input(0) == info.name && !info.quantization) {
        info.quantization = quantization_of(index, reader, "DequantizeLinear");
      }
    }
  }
  return tensors;
}

std::vector<TensorInfo> Graph::outputs() const {
  const Index index(proto_->graph());
  std::vector<TensorInfo> tensors;
  for (const auto& value : proto_->graph().output()) {
    TensorInfo& info = tensors.emplace_back(declared(value));
    const Node* producer = index.producer(info.name);
    if (producer != nullptr && producer->op_type() == "Identity" && producer->input_size() == 1) {
      producer = index.producer(producer->input(0));
    }
    info.layout = output_layout(index, info.name);
    info.quantization = quantization_of(index, producer, "QuantizeLinear");
  }
  return tensors;
}

std::vector<Layer> Graph::layers() const {
  std::vector<Layer> layers;
  for (const Node& node : proto_->graph().node()) {
    layers.push_back({.name = node.name(),
                      .op = is_standard(node) ? node.op_type() : node.domain() + "::" + node.op_type(),
                      .inputs = {node.input().begin(), node.input().end()},
                      .outputs = {node.output().begin(), node.output().end()},
                      .custom = is_custom(node)});
  }
  return layers;
}

std::map<std::string, std::string> Graph::metadata() const {
  std::map<std::string, std::string> entries;
  for (const auto& entry : proto_->metadata_props()) entries[entry.key()] = entry.value();
  return entries;
}

/// The weights are spliced into the encoded rest, since a message would hold one more copy of them all.
void Graph::write_with(bool all_weights, const std::function<void(std::string_view)>& take,
                       const std::function<void(std::size_t)>& expect) const {
  const Index index(proto_->graph());
  const auto keeps = [&](const std::string& name) {
    return all_weights ||
           std::ranges::any_of(index.consumers(name), [](const Node* reader) { return is_custom(*reader); });
  };
  const std::string outline = proto_->SerializeAsString();
  std::vector<Filling> fillings;
  std::size_t growth = 0;
  int count = 0;
  for_each_initializer(outline, [&](const wire::Field& tensor) {
    const auto found = weights_.find(proto_->graph().initializer(count++).name());
    if (found != weights_.end() && keeps(found->first))
      growth += fillings.emplace_back(tensor, *found->second).growth();
  });
  constexpr std::size_t longest_head = 16;
  if (expect) expect(outline.size() + growth + longest_head);

  wire::for_each_field(outline, [&](const wire::Field& field) {
    if (!field.is(graph_field)) return take(field.whole);
    take(wire::head_of(graph_field, field.payload.size() + growth));
    std::string_view rest = field.payload;
    for (const Filling& filling : fillings) {
      const auto before = static_cast<std::size_t>(filling.replaced.data() - rest.data());
      take(rest.substr(0, before));
      take(filling.head);
      take(*filling.weight->bytes());
      take(filling.tail);
      rest.remove_prefix(before + filling.replaced.size());
    }
    take(rest);
  });
}

std::string Graph::serialize_with(bool all_weights) const {
  std::string bytes;
  write_with(
      all_weights, [&](std::string_view piece) { bytes += piece; },
      [&](std::size_t size) { bytes.reserve(size); });
  return bytes;
}

void Graph::drop_weights() const {
  for (const auto& [name, weight] : weights_) weight->drop();
}

std::size_t Graph::weight_bytes() const {
  std::size_t bytes = 0;
  for (const auto& [name, weight] : weights_) bytes += weight->size();
  return bytes;
}

std::string Graph::digest() const {
  std::string facts = proto_->SerializeAsString();
  for (const auto& [name, weight] : weights_) facts += name + weight->digest();
  return digest_of(facts);
}

std::optional<Tensor> Graph::weight(const std::string& name) const {
  const Index index(proto_->graph());
  const onnx::TensorProto* constant = index.constant(name);
  const auto type = constant != nullptr ? from_onnx_type(constant->data_type()) : std::nullopt;
  if (!type || constant->data_location() == onnx::TensorProto::EXTERNAL) return std::nullopt;
  Tensor tensor{{name, *type, {constant->dims().begin(), constant->dims().end()}}};
  check_size(tensor);
  const auto large = weights_.contains(name) ? weights_.at(name)->bytes() : nullptr;
  const std::string& raw = large ? *large : constant->raw_data();
  const std::vector<double> typed = raw.empty() ? index.numbers(name) : std::vector<double>{};
  if (!is_static(tensor.shape) ||
      (raw.empty() ? typed.size() != tensor.element_count() : raw.size() != tensor.byte_size())) {
    fail("its weight \"{}\" does not have the size of {}; export it again", name, describe(tensor));
  }
  tensor = Tensor::allocate(tensor);
  raw.copy(static_cast<char*>(tensor.data), raw.size());
  if (!typed.empty()) fill(tensor, typed);
  return tensor;
}

}  // namespace inferry::graph
