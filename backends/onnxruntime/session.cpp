#include "session.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <mutex>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "graph/types.h"
#include "support/scratch_file.h"
#include "wrapper_op.h"

namespace inferry::onnxruntime {
namespace {

constexpr std::string_view cpu_provider = "CPUExecutionProvider";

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

/// ONNX Runtime saves only to a path, and fails the session if it cannot. This one needs no disk. A provider
/// refuses a path that exists, and so gets a `ScratchFile`.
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

/// A provider that fails to start only logs why, and ONNX Runtime goes on without it.
class ProviderLog {
 public:
  explicit ProviderLog(runtime::Log log) : log_(log) {}

  void listen_to(Ort::SessionOptions& options) {
    const auto receive = [](void* user, OrtLoggingLevel severity, const char*, const char*, const char*,
                            const char* message) {
      auto& self = *static_cast<ProviderLog*>(user);
      self.log_(LogLevel::debug, "onnxruntime", message);
      const std::lock_guard lock(self.mutex_);
      if (severity >= ORT_LOGGING_LEVEL_ERROR && self.first_error_.empty()) self.first_error_ = message;
    };
    Ort::ThrowOnError(Ort::GetApi().SetUserLoggingFunction(options, receive, this));
    options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_WARNING);
  }

  std::string first_error() {
    const std::lock_guard lock(mutex_);
    return first_error_;
  }

 private:
  runtime::Log log_;
  std::mutex mutex_;
  std::string first_error_;
};

std::vector<Ort::ConstEpDevice> devices_of(const Ort::Env& environment, const std::string& provider) {
  std::vector<Ort::ConstEpDevice> devices = environment.GetEpDevices();
  std::erase_if(devices, [&](const Ort::ConstEpDevice& device) { return device.EpName() != provider; });
  return devices;
}

void append(Ort::Env& environment, const Provider& provider, Ort::SessionOptions& options) {
  const std::vector<std::string> built_in = Ort::GetAvailableProviders();
  if (const auto devices = devices_of(environment, provider.name);
      !devices.empty() && std::ranges::count(built_in, provider.name) == 0) {
    options.AppendExecutionProvider_V2(environment, {devices[0]}, provider.options);
  } else if (provider.name == "CUDAExecutionProvider") {
    Ort::CUDAProviderOptions cuda;
    cuda.Update(provider.options);
    options.AppendExecutionProvider_CUDA_V2(*cuda);
  } else if (provider.name == "TensorrtExecutionProvider") {
    Ort::TensorRTProviderOptions tensorrt;
    tensorrt.Update(provider.options);
    options.AppendExecutionProvider_TensorRT_V2(*tensorrt);
  } else {
    options.AppendExecutionProvider(provider.name, provider.options);
  }
}

Ort::SessionOptions options_for(const runtime::CompileRequest& request) {
  Ort::SessionOptions options;
  // An explicit count also stops it from pinning threads to cores outside the process's affinity.
  options.SetIntraOpNumThreads(request.concurrency.threads);
  options.SetInterOpNumThreads(1);
  if (request.is_saved) options.SetGraphOptimizationLevel(ORT_DISABLE_ALL);  // It is the optimised graph.
  if (request.has_open_axes) options.DisableMemPattern();  // It would keep one for each shape, for good.
  // Threads that spin on after a run take the cores from decoding and from other sessions.
  options.AddConfigEntry("session.force_spinning_stop", "1");
  if (request.profile == Profile::power_saving)
    options.AddConfigEntry("session.intra_op.allow_spinning", "0");
  if (!request.path.empty()) {  // A precompiled model's context may lie in a file beside it.
    options.AddConfigEntry(request.is_precompiled ? "ep.context_file_path"
                                                  : "session.model_external_initializers_file_folder_path",
                           fs::absolute(request.path).c_str());
  }
  return options;
}

class Context : public runtime::Context {
 public:
  Context(Ort::Session& session, const runtime::Executable& executable)
      : session_(session),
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

class Executable : public runtime::Executable {
 public:
  Executable(Ort::Env& environment, runtime::Log log, const runtime::CompileRequest& request,
             const std::optional<Provider>& provider)
      : wrapper_(request.kernels), provider_log_(log) {
    Ort::SessionOptions options = options_for(request);
    wrapper_.add_to(options);
    if (provider) {
      open_on_provider(environment, options, request, *provider);
      check_assignment(request, *provider);
    } else {
      open_on_cpu(environment, options, request);
    }
    for (std::size_t i = 0; i < request.output_names.size(); ++i)
      outputs.push_back(describe_output(request.output_names[i], session_.GetOutputTypeInfo(i)));
  }

  std::unique_ptr<runtime::Context> create_context() override {
    return std::make_unique<Context>(session_, *this);
  }

 private:
  void open_on_cpu(const Ort::Env& environment, Ort::SessionOptions& options,
                   const runtime::CompileRequest& request) {
    if (request.is_precompiled)
      fail(
          "it was compiled ahead for one device; choose that with -r, or give the original model with -m "
          "too");
    const MemoryFile saved;
    const bool saves = request.save_to != nullptr && saved.is_usable();
    if (saves)
      options.SetOptimizedModelFilePath(saved.path().c_str())
          .AddConfigEntry("session.save_model_format", "ONNX");
    try {
      session_ = Ort::Session(environment, request.bytes.data(), request.bytes.size(), options);
      if (saves) *request.save_to = saved.read();
    } catch (const Ort::Exception& error) {
      // So it reports that it could not save, as under a limit on file size. The model may run all the same.
      if (!saves || error.GetOrtErrorCode() != ORT_INVALID_PROTOBUF) throw;
      options.SetOptimizedModelFilePath("");
      session_ = Ort::Session(environment, request.bytes.data(), request.bytes.size(), options);
    }
  }

  void open_on_provider(Ort::Env& environment, Ort::SessionOptions& options,
                        const runtime::CompileRequest& request, const Provider& provider) {
    const backends::ScratchFile saved("context.onnx");
    const bool saves = request.save_to != nullptr && provider.saves_context && saved.is_usable();
    if (saves) {
      options.AddConfigEntry("ep.context_enable", "1").AddConfigEntry("ep.context_embed_mode", "1");
      options.AddConfigEntry("ep.context_file_path", saved.path().c_str());
    }
    options.AddConfigEntry("session.record_ep_graph_assignment_info", "1");
    provider_log_.listen_to(options);
    append(environment, provider, options);
    try {
      session_ = Ort::Session(environment, request.bytes.data(), request.bytes.size(), options);
    } catch (const Ort::Exception& error) {
      const std::string first = provider_log_.first_error();
      fail("{}{}", first.empty() ? error.what() : first, provider.diagnose());
    }
    if (saves) *request.save_to = saved.read();
  }

  void check_assignment(const runtime::CompileRequest& request, const Provider& provider) {
    std::size_t taken = 0;
    std::size_t left = 0;
    std::set<std::string> left_ops;
    for (const Ort::ConstEpAssignedSubgraph& part : session_.GetEpGraphAssignmentInfo()) {
      const bool is_left = part.GetEpName() == cpu_provider;
      for (const Ort::ConstEpAssignedNode& node : part.GetNodes()) {
        ++(is_left ? left : taken);
        if (is_left) left_ops.insert(node.GetOperatorType());
      }
    }
    if (left == 0) return;
    const std::string cause = provider.diagnose();
    if (const std::string error = provider_log_.first_error(); taken == 0)
      fail("{} took no part of the model{}", provider.name,
           error.empty() ? cause + provider.advice : ": " + error);
    const std::string fact = fmt::format("{} leaves {} node{} to the CPU ({})", provider.name, left,
                                         left > 1 ? "s" : "", fmt::join(left_ops, ", "));
    if (!request.may_use_cpu && !cause.empty()) fail("{}{}", fact, cause);
    if (!request.may_use_cpu)
      fail("{}; permit that by adding onnxruntime:cpu to -r, or cut the model before them with --outputs",
           fact);
    request.warn(fact + cause);
  }

  WrapperOp wrapper_;
  ProviderLog provider_log_;

  /// One session serves all workers: it may be run from several threads, and its weights are held once.
  Ort::Session session_{nullptr};
};

}  // namespace

std::unique_ptr<runtime::Executable> open_session(Ort::Env& environment, runtime::Log log,
                                                  const runtime::CompileRequest& request,
                                                  const std::optional<Provider>& provider) {
  return std::make_unique<Executable>(environment, log, request, provider);
}

void register_provider(Ort::Env& environment, const std::string& name, const std::filesystem::path& library) {
  // The environment is one for the process, so another backend or the application may have done it.
  if (devices_of(environment, name).empty())
    environment.RegisterExecutionProviderLibrary(name.c_str(), fs::absolute(library));
}

std::vector<std::string> provider_names(const Ort::Env& environment) {
  std::vector<std::string> names = Ort::GetAvailableProviders();
  for (const Ort::ConstEpDevice& device : environment.GetEpDevices()) {
    if (std::ranges::count(names, device.EpName()) == 0) names.emplace_back(device.EpName());
  }
  std::erase(names, cpu_provider);
  return names;
}

}  // namespace inferry::onnxruntime
