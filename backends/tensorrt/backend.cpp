#include "builder.h"
#include "core/error.h"
#include "core/text.h"
#include "cuda/driver.h"
#include "engine.h"
#include "op_adapter.h"

namespace inferry::tensorrt {
namespace {

/// "gpu" is the first, and "gpu.1" the second.
std::optional<int> index_of(const std::string& device) {
  if (device == "gpu") return 0;
  return device.starts_with("gpu.") ? parse_number<int>(device.substr(4)) : std::nullopt;
}

class Backend : public runtime::Backend {
 public:
  explicit Backend(const runtime::Host& host) : library_(*new Library(host)) {
    // The headers call what older releases lack.
    if (library_.major_version() != NV_TENSORRT_MAJOR || library_.minor_version() < NV_TENSORRT_MINOR)
      fail("its library is version {}, and this inferry was built for {}.{} or later; upgrade it",
           library_.version(), NV_TENSORRT_MAJOR, NV_TENSORRT_MINOR);
    register_op_adapter(library_);
  }

  std::string version() const override { return library_.version(); }
  runtime::Capabilities capabilities(const std::string& /*device*/) const override {
    return {
        .has_cheap_variants = false, .has_own_plugins = true, .run_time_settings = {"preprocess", "timing"}};
  }

  void load_plugins(const fs::path& file) override { library_.load_plugins(file); }
  bool has_op(const std::string& type) override { return library_.has_plugin(type); }

  std::vector<std::string> device_names() const override {
    std::vector<std::string> names{"gpu"};
    try {
      for (int i = 1; i < cuda::gpu_count(); ++i) names.push_back(fmt::format("gpu.{}", i));
    } catch (const std::runtime_error&) {  // `device` tells why.
    }
    return names;
  }

  /// Without a GPU, TensorRT starts all the same, and crashes when it loads a plan. So CUDA is asked first.
  DeviceStatus device(const std::string& name) const override {
    try {
      const int index = index_of(name).value_or(-1);
      if (index >= cuda::gpu_count() || index < 0) return no_such_device(name);
      return {.name = name, .description = cuda::describe_gpu(index), .usable = true};
    } catch (const std::runtime_error& error) {
      return {.name = name, .problem = error.what()};
    }
  }

  std::unique_ptr<runtime::Executable> compile(const runtime::CompileRequest& request) override {
    const backends::Options options(
        "tensorrt", request.settings,
        {"level", "max", "max_batch", "min", "opt", "preprocess", "timing_cache", "workspace"});
    const bool preprocesses = options.word("preprocess", {"gpu", "cpu"}) != "cpu";
    const int gpu = index_of(request.device).value();
    cuda::select_gpu(gpu);
    const OpScope ops(request.kernels, *request.ops);
    library_.logger.forget_errors();
    if (request.format != runtime::Format::onnx || request.is_saved)
      return std::make_unique<Engine>(library_, request.bytes, request, gpu, preprocesses);

    std::string plan = build_plan(library_, request, options, device(request.device).description);
    auto engine = std::make_unique<Engine>(library_, plan, request, gpu, preprocesses);
    if (request.save_to != nullptr) *request.save_to = std::move(plan);
    return engine;
  }

 private:
  Library& library_;
};

}  // namespace
}  // namespace inferry::tensorrt

INFERRY_BACKEND(tensorrt)
