// Qualcomm's QNN, through its provider for ONNX Runtime.
#include "runtime/backend.h"

#include <algorithm>
#include <atomic>

#include "core/error.h"
#include "core/text.h"
#include "io/plugins/load_failure.h"
#include "onnxruntime/session.h"
#include "support/dsp_path.h"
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

/// A model of one float addition, as ONNX's bytes. Protobuf's tags and lengths stand between the names.
std::string float_addition() {
  using namespace std::string_literals;
  const std::string one_by_four = "\x12\x0E\x0A\x0C\x08\x01\x12\x08\x0A\x02\x08\x01\x0A\x02\x08\x04";
  const std::string node = "\x0A\x0E\x0A\x01x\x0A\x01x\x12\x01y\x22\x03"s + "Add";
  const std::string graph =
      node + "\x12\x01g\x5A\x13\x0A\x01x" + one_by_four + "\x62\x13\x0A\x01y" + one_by_four;
  return "\x08\x08\x42\x02\x10\x0D\x3A"s + static_cast<char>(graph.size()) + graph;
}

class Backend : public runtime::Backend {
 public:
  explicit Backend(const runtime::Host& host)
      : log_(host.log),
        provider_(find_provider()),
        version_(fmt::format("{} on ONNX Runtime {}", release_of(provider_),
                             onnxruntime::load_library(as_onnxruntime(host)))),
        environment_(onnxruntime::create_environment(host)) {
    // Before another SDK's, whose files have the same names and do not match this libQnnHtp.so.
    backends::add_dsp_folders(log_, "qnn", {provider_.parent_path().string()}, backends::Among::first);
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
    if (options.contains("backend_path") &&
        options.at("backend_path") != library_for(request.device).string()) {
      if (const fs::path other = options.at("backend_path"); other.has_parent_path())
        backends::add_dsp_folders(log_, "qnn", {fs::absolute(other).parent_path().string()},
                                  backends::Among::first);
    }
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
      provider.diagnose = [this, plain = provider] {
        return lacks_floats(plain)
                   ? "; this chip has no float16 and takes only quantized nodes, so convert the "
                     "float model with `inferry convert --to int8 --target qnn`"
                   : "";
      };
    }
    return onnxruntime::open_session(environment_, log_, request, provider);
  }

 private:
  /// A Hexagon V68, as in the QCS6490, has none. Chips go by too many names and numbers to list them.
  bool lacks_floats(const onnxruntime::Provider& provider) {
    const std::string model = float_addition();
    onnxruntime::Provider asked = provider;
    asked.advice = "; it has no floats";  // It is given only if the provider has started and met no error.
    try {
      onnxruntime::open_session(environment_, log_, {.bytes = model, .may_use_cpu = false}, asked);
      return false;
    } catch (const std::exception& error) {
      return std::string_view(error.what()).ends_with(asked.advice);
    }
  }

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
