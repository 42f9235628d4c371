// TensorRT's libraries, loaded at run time, and its types beside ours.
#pragma once

#include <NvInfer.h>
#include <NvOnnxParser.h>

#include <mutex>
#include <set>

#include "runtime/backend.h"
#include "support/vendor_library.h"

static_assert(NV_TENSORRT_MAJOR * 100 + NV_TENSORRT_MINOR >= 1003, "inferry needs TensorRT 10.3 or later");

namespace inferry::tensorrt {

namespace nv = nvinfer1;

/// A Jetson's DLA leaves the layers that it lacks to the first GPU.
struct Device {
  int gpu = 0;
  std::optional<int> dla{};
};

/// TensorRT's calls give only null or false, and tell their logger why.
class Logger : public nv::ILogger {
 public:
  explicit Logger(runtime::Log write) : write_(write) {}

  void log(Severity severity, const char* message) noexcept override;
  void tell(LogLevel level, std::string_view text) const { write_(level, "tensorrt", text); }

  /// Throws with the errors that were logged since they were last forgotten.
  [[noreturn]] void fail(std::string_view what, std::string_view cure = {});
  void forget_errors();

 private:
  runtime::Log write_;
  std::mutex mutex_;
  std::vector<std::string> errors_;
};

/// TensorRT keeps its first logger and its plugins for ever, so this must never be destroyed.
class Library {
 public:
  explicit Library(const runtime::Host& given);

  int major_version() const { return number("getInferLibMajorVersion"); }
  int minor_version() const { return number("getInferLibMinorVersion"); }
  std::string version() const;

  nv::IPluginRegistry& registry() const;

  /// Registers the plugins of a library that was written for TensorRT, once.
  void load_plugins(const fs::path& file);

  /// Whether such a library, or NVIDIA's own, has a plugin of that name.
  bool has_plugin(const std::string& name);

  std::unique_ptr<nv::IRuntime> create_runtime();
  std::unique_ptr<nv::IBuilder> create_builder();
  std::unique_ptr<nvonnxparser::IParser> create_parser(nv::INetworkDefinition& network);

  const runtime::Host host;
  Logger logger;

 private:
  int number(const char* function) const { return backends::Function<std::int32_t()>(core_, function)(); }
  backends::VendorLibrary load_sibling(const char* variable, const std::string& stem) const;
  void register_nvidia_plugins();

  backends::VendorLibrary core_;
  std::once_flag nvidia_plugins_;
  std::mutex mutex_;
  std::set<fs::path> plugin_files_;
};

inline Shape shape_of(const nv::Dims& dims) { return {dims.d, dims.d + std::max(dims.nbDims, 0)}; }
nv::Dims dims_of(const Shape& shape);

/// Nothing for the types that inferry lacks.
std::optional<DataType> type_of(nv::DataType type);

}  // namespace inferry::tensorrt
