#include "library.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/text.h"

namespace inferry::tensorrt {
namespace {

using backends::Function;

constexpr std::size_t most_errors = 8;

std::string file_name(const std::string& stem) { return fmt::format("{}.so.{}", stem, NV_TENSORRT_MAJOR); }

template <class Made>
std::unique_ptr<Made> own(void* made, Logger& logger, std::string_view what) {
  if (made == nullptr) logger.fail(what);
  return std::unique_ptr<Made>(static_cast<Made*>(made));
}

}  // namespace

void Logger::log(Severity severity, const char* message) noexcept {
  try {
    if (severity <= Severity::kINFO)
      tell(severity == Severity::kWARNING ? LogLevel::warning : LogLevel::debug, one_line(message));
    const std::lock_guard lock(mutex_);
    if (severity <= Severity::kERROR && errors_.size() < most_errors) errors_.push_back(one_line(message));
  } catch (const std::exception&) {  // There is nowhere left to tell it.
  }
}

void Logger::fail(std::string_view what, std::string_view cure) {
  const std::lock_guard lock(mutex_);
  const std::string reasons = join(std::exchange(errors_, {}), "; ");
  inferry::fail("{}{}{}{}{}", what, reasons.empty() ? "" : ": ", reasons, cure.empty() ? "" : "; ", cure);
}

void Logger::forget_errors() {
  const std::lock_guard lock(mutex_);
  errors_.clear();
}

Library::Library(const runtime::Host& given)
    : host(given),
      logger(given.log),
      core_("INFERRY_TENSORRT_LIBRARY", {file_name("libnvinfer")},
            fmt::format("on a machine with an NVIDIA GPU, install TensorRT {}, or set "
                        "INFERRY_TENSORRT_LIBRARY; elsewhere, run the ONNX model",
                        NV_TENSORRT_MAJOR)) {}

std::string Library::version() const {
  return fmt::format("{}.{}.{}.{}", major_version(), minor_version(), number("getInferLibPatchVersion"),
                     number("getInferLibBuildVersion"));
}

nv::IPluginRegistry& Library::registry() const {
  nv::IPluginRegistry* found = Function<nv::IPluginRegistry*()>(core_, "getPluginRegistry")();
  if (found == nullptr) fail("{} has no plugin registry", core_.path().string());
  return *found;
}

backends::VendorLibrary Library::load_sibling(const char* variable, const std::string& stem) const {
  return {variable,
          {core_.path().parent_path() / file_name(stem), file_name(stem)},
          "install all of TensorRT, and not only its runtime"};
}

void Library::register_nvidia_plugins() {
  std::call_once(nvidia_plugins_, [&] {
    try {
      Function<bool(void*, const char*)>(load_sibling(nullptr, "libnvinfer_plugin"), "initLibNvInferPlugins")(
          static_cast<nv::ILogger*>(&logger), "");
    } catch (const Error& error) {
      logger.tell(LogLevel::debug, fmt::format("NVIDIA's own plugins are left out: {}", error.what()));
    }
  });
}

void Library::load_plugins(const fs::path& file) {
  const std::lock_guard lock(mutex_);
  const fs::path path = fs::canonical(file);
  if (plugin_files_.contains(path)) return;
  // Older libraries register their plugins as they load. Newer ones list them when TensorRT asks.
  const backends::VendorLibrary library(nullptr, {path}, "build the plugin for this TensorRT");
  const bool lists_them =
      library.find("getCreators") != nullptr || library.find("getPluginCreators") != nullptr;
  if (lists_them && registry().loadLibrary(path.c_str()) == nullptr)
    logger.fail(file.string() + " could not register its plugins");
  plugin_files_.insert(path);
}

bool Library::has_plugin(const std::string& name) {
  register_nvidia_plugins();
  std::int32_t count = 0;
  nv::IPluginCreatorInterface* const* creators = registry().getAllCreators(&count);
  return std::any_of(creators, creators + count, [&](nv::IPluginCreatorInterface* creator) {
    const std::string_view kind = creator->getInterfaceInfo().kind;
    if (kind == "PLUGIN CREATOR_V3ONE")
      return static_cast<nv::IPluginCreatorV3One*>(creator)->getPluginName() == name;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Users' libraries still have the old kind.
    return kind == "PLUGIN CREATOR_V1" && static_cast<nv::IPluginCreator*>(creator)->getPluginName() == name;
#pragma GCC diagnostic pop
  });
}

std::unique_ptr<nv::IRuntime> Library::create_runtime() {
  register_nvidia_plugins();
  const Function<void*(void*, std::int32_t)> create(core_, "createInferRuntime_INTERNAL");
  return own<nv::IRuntime>(create(static_cast<nv::ILogger*>(&logger), NV_TENSORRT_VERSION), logger,
                           "its runtime did not start");
}

std::unique_ptr<nv::IBuilder> Library::create_builder() {
  register_nvidia_plugins();
  const Function<void*(void*, std::int32_t)> create(core_, "createInferBuilder_INTERNAL",
                                                    backends::Need::optional);
  if (!create) fail("{} only runs plans; install all of TensorRT to build from ONNX", core_.path().string());
  return own<nv::IBuilder>(create(static_cast<nv::ILogger*>(&logger), NV_TENSORRT_VERSION), logger,
                           "its builder did not start");
}

std::unique_ptr<nvonnxparser::IParser> Library::create_parser(nv::INetworkDefinition& network) {
  const Function<void*(void*, void*, int)> create(load_sibling("INFERRY_TENSORRT_PARSER", "libnvonnxparser"),
                                                  "createNvOnnxParser_INTERNAL");
  return own<nvonnxparser::IParser>(
      create(&network, static_cast<nv::ILogger*>(&logger), NV_ONNX_PARSER_VERSION), logger,
      "its parser did not start");
}

nv::Dims dims_of(const Shape& shape) {
  if (shape.size() > nv::Dims::MAX_DIMS)
    fail("TensorRT takes no tensor of over {} axes", +nv::Dims::MAX_DIMS);
  nv::Dims dims{};
  dims.nbDims = static_cast<std::int32_t>(shape.size());
  std::ranges::copy(shape, dims.d);
  return dims;
}

std::optional<DataType> type_of(nv::DataType type) {
  switch (type) {
    case nv::DataType::kFLOAT: return DataType::float32;
    case nv::DataType::kHALF: return DataType::float16;
    case nv::DataType::kINT8: return DataType::int8;
    case nv::DataType::kUINT8: return DataType::uint8;
    case nv::DataType::kINT32: return DataType::int32;
    case nv::DataType::kINT64: return DataType::int64;
    case nv::DataType::kBOOL: return DataType::boolean;
    default: return std::nullopt;
  }
}

}  // namespace inferry::tensorrt
