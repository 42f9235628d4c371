#include "builder.h"
#include "core/error.h"
#include "core/text.h"
#include "cuda/driver.h"
#include "engine.h"
#include "op_adapter.h"

namespace inferry::tensorrt {
namespace {

/// "gpu" is the first, and "gpu.1" the second. Likewise "dla".
std::optional<Device> device_named(const std::string& name) {
  const std::string kind = name.substr(0, name.find('.'));
  const int index = kind == name ? 0 : parse_number<int>(name.substr(kind.size() + 1)).value_or(-1);
  if (index < 0 || (kind != "gpu" && kind != "dla")) return std::nullopt;
  return kind == "gpu" ? Device{index} : Device{0, index};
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
  runtime::Capabilities capabilities(const std::string& device) const override {
    return {.has_cheap_variants = false,
            .has_own_plugins = true,
            .needs_mixed_graph = NV_TENSORRT_MAJOR >= 11,
            .sifts_outputs = true,
            .lacks_float32 = device.starts_with("dla"),
            .usual_batch = backends::assumed_most_batch,
            .reads_frames_in = MemoryKind::cuda,
            .run_time_settings = {"graph", "preprocess", "sift", "timing"},
            .lower_precision = Precision::float16};
  }

  void load_plugins(const fs::path& file) override { library_.load_plugins(file); }
  bool has_op(const std::string& type) override { return library_.has_plugin(type); }

  std::vector<std::string> device_names() const override {
    std::vector<std::string> names{"gpu"};
    try {
      for (int i = 1; i < cuda::gpu_count(); ++i) names.push_back(fmt::format("gpu.{}", i));
      for (int i = 0; i < dla_cores(); ++i) names.push_back(fmt::format("dla.{}", i));
    } catch (const std::runtime_error&) {  // `device` tells why.
    }
    return names;
  }

  /// Without a GPU, TensorRT starts all the same, and crashes when it loads a plan. So CUDA is asked first.
  DeviceStatus device(const std::string& name) const override {
    try {
      const std::optional<Device> named = device_named(name);
      if (!named || named->gpu >= cuda::gpu_count()) return no_such_device(name);
      if (named->dla && dla_cores() == 0) {
        fail(
            "it finds no DLA, which takes an AGX Orin or Orin NX, and a TensorRT that supports it, as "
            "JetPack 6 has; use gpu");
      }
      if (named->dla && *named->dla >= dla_cores()) return no_such_device(name);
      const std::string gpu = cuda::describe_gpu(named->gpu);
      return {.name = name, .description = named->dla ? "the DLA of " + gpu : gpu, .usable = true};
    } catch (const std::runtime_error& error) {
      return {.name = name, .problem = error.what()};
    }
  }

  std::unique_ptr<runtime::Executable> compile(const runtime::CompileRequest& request) override {
    const backends::Options options("tensorrt", request.settings,
                                    {"graph", "level", "max", "max_batch", "min", "opt", "preprocess", "sift",
                                     "timing_cache", "workspace"});
    const bool preprocesses = options.word("preprocess", {"gpu", "cpu"}) != "cpu";
    const bool replays = options.flag("graph", true);
    const bool sifts = options.flag("sift", true);
    const Device chosen = device_named(request.device).value();
    cuda::select_gpu(chosen.gpu);
    const OpScope ops(request.kernels, *request.ops);
    library_.logger.forget_errors();
    const bool builds = request.format == runtime::Format::onnx && !request.is_saved;
    std::string plan =
        builds ? build_plan(library_, request, options, cuda::describe_gpu(chosen.gpu), chosen.dla) : "";
    auto engine =
        std::make_unique<Engine>(library_, builds ? std::string_view(plan) : request.bytes, request, chosen);
    engine->preprocesses = preprocesses;
    engine->sifts.is_open = sifts;
    // A graph can hold neither a DLA's work nor a wait for the host.
    engine->replays.is_open = replays && !chosen.dla && !ops.waits_for_host;
    if (builds && request.save_to != nullptr) *request.save_to = std::move(plan);
    return engine;
  }

 private:
  /// Only an Orin or Xavier has any. Asking starts the GPU, which is not worth it elsewhere.
  int dla_cores() const {
    const std::lock_guard lock(mutex_);
    if (!dla_cores_ && cuda::gpu_count() > 0 && cuda::is_integrated(0)) {
      cuda::select_gpu(0);
      dla_cores_ = library_.create_runtime()->getNbDLACores();
    }
    return dla_cores_.value_or(0);
  }

  Library& library_;
  mutable std::mutex mutex_;
  mutable std::optional<int> dla_cores_;
};

}  // namespace
}  // namespace inferry::tensorrt

INFERRY_BACKEND(tensorrt)
