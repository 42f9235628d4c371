// The parser, with the rules by which NVIDIA's refuses a model.
#include <cstring>

#include "network.h"

namespace inferry::simulator::trt {
namespace {

struct ParserError final : nvonnxparser::IParserError {
  ParserError(int place, Node its, std::string why)
      : index(place), at(std::move(its)), words(std::move(why)) {}
  int node() const override { return index; }
  const char* nodeName() const override { return at.name().c_str(); }
  const char* nodeOperator() const override { return at.op_type().c_str(); }
  const char* desc() const override { return words.c_str(); }

  int index;
  Node at;
  std::string words;
};

using Constants = std::map<std::string, const onnx::TensorProto*>;

Constants constants_of(const onnx::GraphProto& graph) {
  Constants constants;
  for (const onnx::TensorProto& weight : graph.initializer()) constants[weight.name()] = &weight;
  for (const Node& node : graph.node()) {
    const onnx::AttributeProto* value = node.op_type() == "Constant" ? attribute_of(node, "value") : nullptr;
    if (value != nullptr) constants[node.output(0)] = &value->t();
  }
  return constants;
}

void check_quantization(const Node& node, const Constants& constants) {
  if (!node.op_type().ends_with("uantizeLinear")) return;
  const auto constant = [&](int input) {
    return input < node.input_size() && constants.contains(node.input(input))
               ? constants.at(node.input(input))
               : nullptr;
  };
  if (constant(0) != nullptr && constant(0)->data_type() == onnx::TensorProto::INT32)
    fail("a tensor of int32, such as a quantized bias, cannot be dequantized");
  const onnx::TensorProto* zero = constant(2);
  if (zero == nullptr) return;
  if (zero->data_type() != onnx::TensorProto::INT8) fail("only signed 8 bits are quantized");
  if (zero->raw_data().find_first_not_of('\0') != std::string::npos ||
      std::ranges::any_of(zero->int32_data(), [](int point) { return point != 0; }))
    fail("every zero point must be 0");
}

void check_node(const Node& node, const onnx::GraphProto& graph, const Constants& constants) {
  if (!node.domain().empty() && node.domain() != "ai.onnx")
    fail("there is no such layer, and no plugin of that name");
  for (const char* lacking :
       {"ConvInteger", "DynamicQuantizeLinear", "MatMulInteger", "QLinearConv", "QLinearMatMul"}) {
    if (node.op_type() == lacking) fail("there is no such layer");
  }
  check_quantization(node, constants);
  for (const onnx::ValueInfoProto& input : graph.input()) {
    const bool reads_bytes =
        info_of(input).type == DataType::uint8 && std::ranges::count(node.input(), input.name()) > 0;
    if (reads_bytes && node.op_type() != "Cast" && node.op_type() != "Identity")
      fail("uint8 can only be cast");
  }
}

/// ONNX Runtime computes little in bfloat16, so float32 stands for it.
void widen_bfloat16(onnx::GraphProto& graph) {
  for (onnx::TensorProto& weight : *graph.mutable_initializer()) {
    if (weight.data_type() != onnx::TensorProto::BFLOAT16) continue;
    std::string wide(2 * weight.raw_data().size(), '\0');
    for (std::size_t i = 0; i < weight.raw_data().size(); i += 2)
      std::memcpy(&wide[2 * i + 2], &weight.raw_data()[i], 2);
    weight.set_raw_data(wide);
    weight.set_data_type(onnx::TensorProto::FLOAT);
  }
  for (Node& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (node.op_type() == "Cast" && attribute.name() == "to" &&
          attribute.i() == onnx::TensorProto::BFLOAT16)
        attribute.set_i(onnx::TensorProto::FLOAT);
    }
  }
}

class Parser final : public nvonnxparser::IParser, Counted {
 public:
  explicit Parser(Network& network) : network_(network), lifeline_(network.lifeline.held) {
    network.weights = weights_;
  }

  bool parse(const void* bytes, std::size_t size, const char* /*path*/) override {
    onnx::ModelProto given;
    if (enter(__func__) || !given.ParseFromArray(bytes, static_cast<int>(size))) {
      errors_.emplace_back(-1, Node(), "the model cannot be read");
      return false;
    }
    const Constants constants = constants_of(given.graph());
    network_.model = given;
    network_.model.clear_metadata_props();
    onnx::GraphProto& graph = *network_.model.mutable_graph();
    graph.clear_node();
    graph.clear_input();
    for (const onnx::ValueInfoProto& input : given.graph().input()) {
      if (!constants.contains(input.name())) network_.inputs.emplace_back(*graph.add_input() = input);
    }
    for (int i = 0; i < given.graph().node_size(); ++i) {
      try {
        add_node(given.graph().node(i), constants);
      } catch (const Error& error) {
        errors_.emplace_back(i, given.graph().node(i), error.what());
      }
    }
    const auto is_half = [](const auto& constant) {
      return constant.second->data_type() == onnx::TensorProto::FLOAT16;
    };
    note(fmt::format("parsed {} constants of float16", std::ranges::count_if(constants, is_half)));
    widen_bfloat16(graph);
    for (const Node& node : graph.node()) network_.layers.emplace_back(node);
    return errors_.empty();
  }

  int getNbErrors() const override { return static_cast<int>(errors_.size()); }
  const nvonnxparser::IParserError* getError(int index) const override { return &errors_.at(index); }

 private:
  void add_node(const Node& node, const Constants& constants) {
    onnx::GraphProto& graph = *network_.model.mutable_graph();
    Plugin plugin = parse_plugin(node);
    if (!plugin) {
      check_node(node, graph, constants);
      *graph.add_node() = node;
      return;
    }
    // Through these, weights reach the plugin as the GPU's memory too.
    const auto pass = [&](const std::string& from, const std::string& to) {
      Node& identity = *graph.add_node();
      identity.set_op_type("Identity");
      identity.add_input(from);
      identity.add_output(to);
    };
    Node layer;
    layer.set_name(node.name());
    layer.set_op_type(node.op_type());
    layer.set_domain(plugin_domain);
    for (const std::string& name : node.input()) {
      layer.add_input(fmt::format("{} into {}", name, graph.node_size()));
      pass(name, layer.input(layer.input_size() - 1));
    }
    for (const std::string& name : node.output()) layer.add_output(name + " from a plugin");
    network_.plugins[graph.node_size()] = std::move(plugin);
    *graph.add_node() = layer;
    for (int i = 0; i < node.output_size(); ++i) pass(layer.output(i), node.output(i));
  }

  Network& network_;
  std::shared_ptr<int> lifeline_;
  std::shared_ptr<int> weights_ = std::make_shared<int>();
  std::deque<ParserError> errors_;
};

}  // namespace

SIMULATED void* createNvOnnxParser_INTERNAL(void* network, void* logger, int headers) {
  require(headers == NV_ONNX_PARSER_VERSION, "the parser must be that of the headers");
  return call(*static_cast<nv::ILogger*>(logger), __func__, [&]() -> nvonnxparser::IParser* {
    return new Parser(static_cast<Network&>(*static_cast<nv::INetworkDefinition*>(network)));
  });
}

}  // namespace inferry::simulator::trt
