// What the parts of the stand-in for TensorRT share.
//
// A plan is a magic and an ONNX model, with what the builder chose in its metadata. ONNX Runtime computes the
// standard layers, as work of the simulated GPU. SIMULATOR_TENSORRT=MAJOR.MINOR sets the version: 10.3 by
// default.
#pragma once

#include <NvOnnxParser.h>
#include <onnx/onnx_pb.h>

#include <array>

#include "core/error.h"
#include "driver/gpu.h"
#include "simulator.h"

namespace inferry::simulator::trt {

namespace nv = nvinfer1;
using Node = onnx::NodeProto;
using Tensors = std::map<std::string, TensorInfo>;

inline constexpr std::string_view plan_magic = "ftrt";
inline constexpr const char* plugin_domain = "plugin";
inline constexpr std::array profile_keys{"min ", "opt ", "max "};

/// As 100300 for 10.3.
int version();

/// Releases after 10.7 have none.
inline int dla_cores() { return version() < 100800 ? 2 : 0; }

/// What a plan or a timing cache suits.
std::string platform();

/// Ends the process unless the caller's headers are of the library's major version, and a GPU is current.
nv::ILogger& start_with(void* logger, int headers);

/// TensorRT's calls tell their logger why they fail, and give only null or false, or else `otherwise`.
template <class Body, class Result = std::invoke_result_t<Body>>
Result call(nv::ILogger& logger, const char* function, const Body& body, Result otherwise = {}) {
  try {
    if (enter(function)) fail("simulated failure");
    return body();
  } catch (const std::exception& error) {
    logger.log(nv::ILogger::Severity::kERROR, fmt::format("{}: {}", function, error.what()).c_str());
    return otherwise;
  }
}

/// What must outlive others holds one, and they hold copies.
struct Lifeline {
  explicit Lifeline(const char* its_rule) : rule(its_rule) {}
  Lifeline(const Lifeline&) = delete;
  Lifeline& operator=(const Lifeline&) = delete;
  ~Lifeline() { require(held.use_count() == 1, rule); }

  const char* rule;
  std::shared_ptr<int> held = std::make_shared<int>();
};

nv::Dims to_dims(const Shape& shape);
inline Shape to_shape(const nv::Dims& dims) { return {dims.d, dims.d + dims.nbDims}; }

/// Throws for a type that TensorRT lacks.
nv::DataType to_nv_type(DataType type);
DataType from_nv_type(nv::DataType type);

TensorInfo info_of(const onnx::ValueInfoProto& value);
void declare(onnx::ValueInfoProto& value, const TensorInfo& info);

/// Empty if the plan has none.
std::string setting_of(const onnx::ModelProto& plan, const std::string& key);
void add_setting(onnx::ModelProto& plan, const std::string& key, const std::string& value);

/// The least, usual or greatest shape of an input of a plan.
Shape profile_shape(const onnx::ModelProto& plan, const onnx::ValueInfoProto& input, std::size_t which);

/// Null if it has none.
const onnx::AttributeProto* attribute_of(const Node& node, std::string_view name);

}  // namespace inferry::simulator::trt
