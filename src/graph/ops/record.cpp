#include "graph/ops/record.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "core/error.h"

namespace inferry::graph {
namespace {

using nlohmann::json;

constexpr int format_version = 1;
constexpr std::size_t max_depth = 8;

[[noreturn]] void fail_damaged(std::string_view cause) {
  fail("a custom op's record is damaged ({}); build the engine again", cause);
}

/// The library's reader recurses without a limit, so the heads of the items are walked first.
void check_depth(std::string_view cbor) {
  enum Major { bytes = 2, text = 3, array = 4, map = 5 };
  const auto take = [&](std::uint64_t count) {
    if (count > cbor.size()) fail_damaged("it ends early");
    return std::exchange(cbor, cbor.substr(count)).substr(0, count);
  };
  std::vector<std::uint64_t> items_left{1};
  while (!items_left.empty()) {
    if (items_left.back()-- == 0) {
      items_left.pop_back();
      continue;
    }
    const auto head = static_cast<unsigned char>(take(1)[0]);
    const unsigned major = head >> 5U;
    const unsigned minor = head & 31U;
    if (minor > 27 || items_left.size() > max_depth) fail_damaged("it is nested too deeply");
    std::uint64_t length = minor < 24 ? minor : 0;
    for (const char byte : take(minor < 24 ? 0 : 1U << (minor - 24)))
      length = length << 8U | static_cast<unsigned char>(byte);
    if (major == bytes || major == text) take(length);
    if (major != array && major != map) continue;
    if (length > cbor.size()) fail_damaged("it ends early");
    items_left.push_back(major == map ? 2 * length : length);
  }
}

std::int64_t integer(const json& number) {
  if (!number.is_number_integer()) fail_damaged("it lacks a whole number");
  return number;
}

std::vector<std::int64_t> integers(const json& list) {
  std::vector<std::int64_t> numbers;
  std::ranges::transform(list, std::back_inserter(numbers), integer);
  return numbers;
}

json write_input(const Tensor& input, bool with_data) {
  json entry{{"name", input.name}, {"type", static_cast<int>(input.type)}, {"shape", input.shape}};
  if (with_data && input.data != nullptr) {
    const auto* bytes = static_cast<const std::uint8_t*>(input.data);
    entry["data"] = json::binary({bytes, bytes + input.byte_size()});
  }
  return entry;
}

Tensor read_input(const json& entry) {
  const std::int64_t type = integer(entry.at("type"));
  if (type < 0 || type > static_cast<int>(DataType::boolean)) fail_damaged("an input has no known type");
  const Shape shape = integers(entry.at("shape"));
  const TensorInfo info{entry.at("name"), static_cast<DataType>(type), shape};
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
  switch (integer(entry.at("kind"))) {
    case INFERRY_INT: return integer(value);
    case INFERRY_FLOAT: return value.get<double>();
    case INFERRY_STRING: return value.get<std::string>();
    case INFERRY_INTS: return integers(value);
    default: return value.get<std::vector<double>>();
  }
}

std::shared_ptr<OpNode> read_node(const json& record, const OpRegistry& registry) {
  if (integer(record.at("record")) > format_version)
    fail("its custom ops were saved by a later inferry; upgrade it");
  const std::string name = record.at("node");
  const inferry_op& op =
      registry.require(record.at("op").get<std::string>(), fmt::format("its node \"{}\"", name));
  if (const std::int64_t version = integer(record.at("version")); version != op.version)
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
  check_depth(record);
  try {
    return read_node(json::from_cbor(record), registry);
  } catch (const json::exception& error) {
    fail_damaged(error.what());
  }
}

}  // namespace inferry::graph
