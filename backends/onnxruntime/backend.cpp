#include "runtime/backend.h"

#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <stdexcept>

#include "carrier.h"
#include "graph/types.h"
#include "library.h"

namespace inferry::onnxruntime {
namespace {

TensorInfo describe_output(const std::string& name, const Ort::TypeInfo& type) {
  const auto tensor = type.GetTensorTypeAndShapeInfo();
  const auto element =
      type.GetONNXType() == ONNX_TYPE_TENSOR ? graph::from_onnx_type(tensor.GetElementType()) : std::nullopt;
  if (!element) throw std::runtime_error("output \"" + name + "\" is not a tensor of a supported type");
  TensorInfo info{.name = name, .type = *element, .shape = tensor.GetShape()};
  // A scalar and a tensor of unknown rank look alike here; the first execution tells them apart.
  if (info.shape.empty()) info.shape = {dynamic};
  return info;
}

/// ONNX Runtime saves only to a path, so it is given one of a file in memory.
class MemoryFile {
 public:
  MemoryFile() = default;
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }
  bool is_usable() const { return access(path().c_str(), W_OK) == 0; }
  std::string read() const {
    std::string bytes(lseek(descriptor_, 0, SEEK_END), '\0');
    return std::ifstream(path(), std::ios::binary).read(bytes.data(), std::ssize(bytes)) ? bytes : "";
  }

 private:
  int descriptor_ = memfd_create("inferry", MFD_CLOEXEC);
};

class Executable : public runtime::Executable {
 public:
  Executable(const Ort::Env& environment, const runtime::CompileRequest& request) : carrier(request.kernels) {
    Ort::SessionOptions options = options_for(request);
    carrier.add_to(options);
    const MemoryFile saved;
    const bool saves = request.save_to != nullptr && saved.is_usable();
    if (saves)
      options.SetOptimizedModelFilePath(saved.path().c_str())
          .AddConfigEntry("session.save_model_format", "ONNX");
    session = Ort::Session(environment, request.bytes.data(), request.bytes.size(), options);
    if (saves) *request.save_to = saved.read();

    for (std::size_t i = 0; i < request.output_names.size(); ++i) {
      outputs.push_back(describe_output(request.output_names[i], session.GetOutputTypeInfo(i)));
    }
  }

  std::unique_ptr<runtime::Context> create_context() override;

  Carrier carrier;

  /// One session serves all workers: it may be run from several threads, and its weights are held once.
  Ort::Session session{nullptr};

 private:
  static Ort::SessionOptions options_for(const runtime::CompileRequest& request) {
    Ort::SessionOptions options;
    // An explicit count also stops it from pinning threads to cores outside the process's affinity.
    options.SetIntraOpNumThreads(request.concurrency.threads);
    options.SetInterOpNumThreads(1);
    if (request.is_saved) options.SetGraphOptimizationLevel(ORT_DISABLE_ALL);  // It is the optimised graph.
    // Threads that spin on after a run take the cores from decoding and from other sessions.
    options.AddConfigEntry("session.force_spinning_stop", "1");
    if (request.profile == Profile::power_saving)
      options.AddConfigEntry("session.intra_op.allow_spinning", "0");
    if (!request.path.empty()) {
      options.AddConfigEntry("session.model_external_initializers_file_folder_path", request.path.c_str());
    }
    return options;
  }
};

class Context : public runtime::Context {
 public:
  explicit Context(Executable& executable)
      : session_(executable.session),
        inputs_(executable.inputs),
        outputs_(executable.outputs),
        output_is_bound_(executable.outputs.size()) {}

  void bind_input(std::size_t index, const Tensor& tensor) override { inputs_.values[index] = wrap(tensor); }

  void bind_output(std::size_t index, const Tensor& tensor) override {
    outputs_.values[index] = wrap(tensor);
    output_is_bound_[index] = true;
  }

  void execute() override {
    for (std::size_t i = 0; i < output_is_bound_.size(); ++i) {
      if (!output_is_bound_[i]) outputs_.values[i] = Ort::Value(nullptr);
    }
    session_.Run(run_options_, inputs_.names.data(), inputs_.values.data(), inputs_.values.size(),
                 outputs_.names.data(), outputs_.values.data(), outputs_.values.size());
  }

  void view_output(std::size_t index, Tensor& tensor) override {
    Ort::Value& value = outputs_.values[index];
    const auto info = value.GetTensorTypeAndShapeInfo();
    tensor.shape.resize(info.GetDimensionsCount());
    Ort::ThrowOnError(Ort::GetApi().GetDimensions(info, tensor.shape.data(), tensor.shape.size()));
    tensor.data = value.GetTensorMutableRawData();
  }

 private:
  struct Ports {
    explicit Ports(const std::vector<TensorInfo>& tensors) {
      for (const TensorInfo& tensor : tensors) {
        names.push_back(tensor.name.c_str());
        values.emplace_back(nullptr);
      }
    }
    std::vector<const char*> names;
    std::vector<Ort::Value> values;
  };

  Ort::Value wrap(const Tensor& tensor) const {
    const auto type = static_cast<ONNXTensorElementDataType>(graph::to_onnx_type(tensor.type));
    const std::size_t bytes = tensor.shape.empty() ? sizeof(double) : tensor.shape[0] * tensor.strides[0];
    return Ort::Value::CreateTensor(host_memory_, tensor.data, bytes, tensor.shape.data(),
                                    tensor.shape.size(), type);
  }

  Ort::Session& session_;
  Ort::MemoryInfo host_memory_ = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  Ort::RunOptions run_options_;
  Ports inputs_;
  Ports outputs_;
  std::vector<bool> output_is_bound_;
};

std::unique_ptr<runtime::Context> Executable::create_context() { return std::make_unique<Context>(*this); }

class Backend : public runtime::Backend {
 public:
  explicit Backend(const runtime::Host& host)
      : log_(host.log), version_(load_library(host)), environment_(create_environment(host)) {}

  std::string version() const override { return version_; }
  bool reads(runtime::Format format) const override { return format == runtime::Format::onnx; }
  bool prefers_lowering() const override { return false; }  // It runs most lowerings node by node.
  std::vector<std::string> device_names() const override { return {"cpu"}; }

  DeviceStatus device(const std::string& name) const override {
    if (name == "cpu") return {.name = name, .description = "CPU execution provider", .usable = true};
    return {.name = name, .problem = "it has no device \"" + name + "\"; use onnxruntime:cpu"};
  }

  std::unique_ptr<runtime::Executable> compile(const runtime::CompileRequest& request) override {
    if (request.precision != Precision::float32) {
      log_(LogLevel::warning, "onnxruntime",
           "its CPU provider has no reduced precision; the model runs as stored");
    }
    return std::make_unique<Executable>(environment_, request);
  }

 private:
  decltype(runtime::Host::log) log_;
  std::string version_;
  Ort::Env environment_;
};

}  // namespace
}  // namespace inferry::onnxruntime

const inferry_plugin* inferry_plugin_entry() {
  return inferry::runtime::backend_module<inferry::onnxruntime::Backend>("onnxruntime");
}
