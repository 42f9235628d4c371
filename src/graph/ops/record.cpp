#include "graph/ops/record.h"

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/tensor.h"

namespace inferry::graph {
namespace {

using nlohmann::json;

constexpr int format_version = 1;

json write_input(const Tensor& input, bool with_data) {
  json entry{{"name", input.name}, {"type", static_cast<int>(input.type)}, {"shape", input.shape}};
  if (with_data && input.data != nullptr) {
    const auto* bytes = static_cast<const std::uint8_t*>(input.data);
    entry["data"] = json::binary({bytes, bytes + input.byte_size()});
  }
  return entry;
}

Tensor read_input(const json& entry) {
  const int type = entry.at("type");
  if (type < 0 || type > static_cast<int>(DataType::boolean)) fail("a custom op's record has no known type");
  const TensorInfo info{entry.at("name"), static_cast<DataType>(type), entry.at("shape")};
  if (!entry.contains("data")) return {info};
  const json::binary_t& bytes = entry["data"].get_binary();
  const Tensor stored =
      Tensor::wrap(const_cast<std::uint8_t*>(bytes.data()), bytes.size(), info.type, info.shape);
  Tensor weight = stored.clone();
  weight.name = info.name;
  return weight;
}

Attribute read_attribute(const json& entry) {
  const json& value = entry.at("value");
  switch (entry.at("kind").get<int>()) {
    case INFERRY_INT: return value.get<std::int64_t>();
    case INFERRY_FLOAT: return value.get<double>();
    case INFERRY_STRING: return value.get<std::string>();
    case INFERRY_INTS: return value.get<std::vector<std::int64_t>>();
    default: return value.get<std::vector<double>>();
  }
}

std::shared_ptr<OpNode> read_node(const json& record, const OpRegistry& registry) {
  if (record.at("record") > format_version) fail("its custom ops were saved by a later inferry; upgrade it");
  const std::string name = record.at("node");
  const inferry_op& op =
      registry.require(record.at("op").get<std::string>(), fmt::format("its node \"{}\"", name));
  if (const unsigned version = record.at("version"); version != op.version)
    fail("it was built with version {} of the op {}, and this is version {}", version, op.name, op.version);
  Attributes attributes;
  for (const auto& entry : record.at("attributes").items())
    attributes[entry.key()] = read_attribute(entry.value());
  const json& inputs = record.at("inputs");
  auto node = std::make_shared<OpNode>(op, name, attributes, inputs.size(), op.outputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) node->inputs[i] = read_input(inputs.at(i));
  return node;
}

}  // namespace

std::string write_record(const OpNode& node) {
  json record{{"record", format_version}, {"op", node.op.name},           {"version", node.op.version},
              {"node", node.name},        {"attributes", json::object()}, {"inputs", json::array()}};
  for (const auto& [name, attribute] : node.attributes) {
    record["attributes"][name] = {
        {"kind", attribute.index()},
        {"value", std::visit([](const auto& value) { return json(value); }, attribute)}};
  }
  // Kernels get the weights from the runtime; only a set-up needs a copy of them.
  for (const Tensor& input : node.inputs)
    record["inputs"].push_back(write_input(input, node.op.create != nullptr));
  std::string bytes;
  json::to_cbor(record, bytes);
  return bytes;
}

std::shared_ptr<OpNode> read_record(std::string_view record, const OpRegistry& registry) {
  try {
    return read_node(json::from_cbor(record), registry);
  } catch (const json::exception& error) {
    fail("a custom op's record is damaged ({}); build the engine again", error.what());
  }
}

}  // namespace inferry::graph
