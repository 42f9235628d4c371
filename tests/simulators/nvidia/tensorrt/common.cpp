#include "common.h"

#include "graph/types.h"

namespace inferry::simulator::trt {
namespace {

/// In the order of `nv::DataType`.
constexpr std::array nv_types{DataType::float32, DataType::float16, DataType::int8, DataType::int32,
                              DataType::boolean, DataType::uint8,   DataType::int64};

}  // namespace

int version() {
  const std::vector<std::string> parts = split(environment("SIMULATOR_TENSORRT").value_or("10.3"), ".");
  return std::stoi(parts.at(0)) * 10000 + std::stoi(parts.at(1)) * 100;
}

std::string platform() {
  return fmt::format("version {} with {} multiprocessors", version(), gpu::hardware().multiprocessors);
}

nv::ILogger& start_with(void* logger, int headers) {
  require(logger != nullptr && headers / 10000 == version() / 10000 && headers <= version(),
          "the library must be that of the headers, or a later one of their major version");
  require(gpu::current() >= 0, "TensorRT crashes without a GPU");
  return *static_cast<nv::ILogger*>(logger);
}

nv::Dims to_dims(const Shape& shape) {
  if (std::ssize(shape) > nv::Dims::MAX_DIMS) fail("a tensor has too many axes");
  nv::Dims dims{static_cast<std::int32_t>(shape.size()), {}};
  std::ranges::copy(shape, dims.d);
  return dims;
}

nv::DataType to_nv_type(DataType type) {
  const auto* found = std::ranges::find(nv_types, type);
  if (found == nv_types.end()) fail("there are no tensors of {}", to_string(type));
  return static_cast<nv::DataType>(found - nv_types.begin());
}

DataType from_nv_type(nv::DataType type) { return nv_types.at(static_cast<std::size_t>(type)); }

TensorInfo info_of(const onnx::ValueInfoProto& value) {
  const auto& tensor = value.type().tensor_type();
  TensorInfo info{value.name(), graph::from_onnx_type(tensor.elem_type()).value_or(DataType::float32)};
  for (const auto& axis : tensor.shape().dim())
    info.shape.push_back(axis.has_dim_value() ? axis.dim_value() : dynamic);
  return info;
}

void declare(onnx::ValueInfoProto& value, const TensorInfo& info) {
  value.Clear();
  value.set_name(info.name);
  auto& tensor = *value.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(graph::to_onnx_type(info.type));
  onnx::TensorShapeProto& shape = *tensor.mutable_shape();
  for (const std::int64_t length : info.shape) shape.add_dim()->set_dim_value(length);
}

std::string setting_of(const onnx::ModelProto& plan, const std::string& key) {
  for (const auto& entry : plan.metadata_props()) {
    if (entry.key() == key) return entry.value();
  }
  return {};
}

void add_setting(onnx::ModelProto& plan, const std::string& key, const std::string& value) {
  onnx::StringStringEntryProto& entry = *plan.add_metadata_props();
  entry.set_key(key);
  entry.set_value(value);
}

Shape profile_shape(const onnx::ModelProto& plan, const onnx::ValueInfoProto& input, std::size_t which) {
  Shape shape;
  for (const std::string& length : split(setting_of(plan, profile_keys.at(which) + input.name()), "x"))
    shape.push_back(std::stoll(length));
  return shape.empty() ? info_of(input).shape : shape;
}

const onnx::AttributeProto* attribute_of(const Node& node, std::string_view name) {
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

SIMULATED std::int32_t getInferLibVersion() { return version(); }
SIMULATED std::int32_t getInferLibMajorVersion() { return version() / 10000; }
SIMULATED std::int32_t getInferLibMinorVersion() { return version() / 100 % 100; }
SIMULATED std::int32_t getInferLibPatchVersion() { return 0; }
SIMULATED std::int32_t getInferLibBuildVersion() { return 0; }

}  // namespace inferry::simulator::trt
