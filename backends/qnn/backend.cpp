// Qualcomm's QNN, through its provider for ONNX Runtime.
#include "runtime/backend.h"

#include <algorithm>
#include <atomic>

#include "core/error.h"
#include "core/text.h"
#include "io/plugins/load_failure.h"
#include "onnxruntime/session.h"
#include "support/vendor_library.h"

namespace inferry::qnn {
namespace {

constexpr const char* provider_name = "QNNExecutionProvider";

#if defined(__x86_64__)
constexpr bool is_simulated = true;  // There, libQnnHtp.so is Qualcomm's simulator.
#else
constexpr bool is_simulated = false;
#endif

fs::path find_provider() {
  const backends::VendorLibrary library(
      "INFERRY_QNN_LIBRARY", {"libonnxruntime_providers_qnn.so"},
      cure_by_wheel(
          "run `pip install onnxruntime-qnn`, and set INFERRY_QNN_LIBRARY to that file in the package"));
  return fs::absolute(library.path());
}

runtime::Host as_onnxruntime(runtime::Host host) {
  host.vendor_folder.replace_filename("onnxruntime");
  return host;
}

/// The provider does not tell its release, but its wheel does. Failing that, its size tells builds apart.
std::string release_of(const fs::path& provider) {
  const fs::path info = provider.parent_path() / "build_and_package_info.py";
  for (const std::string& line : split(is_file(info) ? read_text(info) : "", "\n")) {
    if (const auto words = split(line, " =\"'"); words.size() == 2 && words[0] == "__version__")
      return words[1];
  }
  return fmt::format("0.0 (a build of {} bytes)", fs::file_size(provider));
}

/// What was compiled for one chip does not run on another.
std::string chip() {
  const fs::path name = "/sys/devices/soc0/machine";
  return is_file(name) ? " of " + one_line(read_text(name)) : "";
}

class Backend : public runtime::Backend {
 public:
  explicit Backend(const runtime::Host& host)
      : log_(host.log),
        provider_(find_provider()),
        version_(fmt::format("{} on ONNX Runtime {}", release_of(provider_),
                             onnxruntime::load_library(as_onnxruntime(host)))),
        environment_(onnxruntime::create_environment(host)) {
    onnxruntime::register_provider(environment_, provider_name, provider_);
    if (std::ranges::count(onnxruntime::provider_names(environment_), provider_name) == 0)
      fail("its provider finds no Qualcomm device; check that this user may open /dev/*rpc*");
  }

  std::string version() const override { return version_; }
  std::vector<std::string> device_names() const override { return {"htp", "gpu"}; }

  runtime::Capabilities capabilities(const std::string& /*device*/) const override {
    return {.has_cheap_variants = false,
            .run_time_settings = {"htp_performance_mode", "rpc_", "profiling_", "qnn_context_priority"}};
  }

  DeviceStatus device(const std::string& name) const override {
    if (name != "htp" && name != "gpu") return no_such_device(name);
    if (!is_file(library_for(name)))
      return {.name = name,
              .problem = library_for(name).string() + " is missing; install onnxruntime-qnn again"};
    if (name == "gpu" && is_simulated)
      return {.name = name, .problem = "it needs a Snapdragon's Adreno GPU; here, only qnn:htp is simulated"};
    return {.name = name,
            .description = name == "gpu"  ? "Adreno GPU" + chip()
                           : is_simulated ? "Qualcomm's simulator of the HTP"
                                          : "Hexagon HTP" + chip(),
            .usable = true};
  }

  std::unique_ptr<runtime::Executable> compile(const runtime::CompileRequest& request) override {
    onnxruntime::Provider provider{
        provider_name,
        {request.settings.begin(), request.settings.end()},
        request.device == "htp",
        "; it needs fixed shapes, which --shape gives, and operators that it knows"};
    auto& options = provider.options;
    if (!options.contains("backend_type")) options.try_emplace("backend_path", library_for(request.device));
    options.try_emplace("offload_graph_io_quantization",
                        "0");  // Else every quantized model has nodes on the CPU.
    if (request.device == "htp") {
      options.try_emplace("htp_performance_mode", request.profile == Profile::power_saving ? "power_saver"
                                                  : request.profile == Profile::throughput
                                                      ? "sustained_high_performance"
                                                      : "high_performance");
      // A Snapdragon 8 Gen 2. The simulator's own default has too little memory for a detector.
      if (is_simulated) options.try_emplace("soc_model", "43");
      if (is_simulated && !has_told_.exchange(true))
        log_(LogLevel::info, "qnn",
             "this is Qualcomm's simulator: it shows what an HTP computes, and not how fast");
    }
    return onnxruntime::open_session(environment_, log_, request, provider);
  }

 private:
  fs::path library_for(const std::string& device) const {
    return provider_.parent_path() / (device == "gpu" ? "libQnnGpu.so" : "libQnnHtp.so");
  }

  runtime::Log log_;
  fs::path provider_;
  std::string version_;
  Ort::Env environment_;
  std::atomic<bool> has_told_ = false;
};

}  // namespace
}  // namespace inferry::qnn

INFERRY_BACKEND(qnn)
