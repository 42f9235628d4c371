#include <algorithm>
#include <atomic>

#include "core/error.h"
#include "core/text.h"
#include "network.h"
#include "support/dsp_path.h"

namespace inferry::snpe {
namespace {

void prepare_dsp_path(const Api& api) {
  const fs::path folder = fs::absolute(api.library.path()).parent_path();
  std::vector<std::string> folders{folder};
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder.parent_path(), ignored)) {  // The SDK's lib/.
    const std::string name = entry.path().filename();
    if (name == "dsp") folders.push_back(entry.path());
    if (name.starts_with("hexagon-v")) folders.push_back(entry.path() / "unsigned");
  }
  folders.insert(folders.end(),
                 {"/usr/lib/rfsa/adsp", "/system/lib/rfsa/adsp", "/system/vendor/lib/rfsa/adsp", "/dsp"});
  backends::add_dsp_folders(api.log, "snpe", folders, backends::Among::last);
}

class Backend : public runtime::Backend {
 public:
  explicit Backend(const runtime::Host& host) : api_{.log = host.log} {
    prepare_dsp_path(api_);
    const Owned version = api_.own(api_.delete_version, api_.get_version);
    version_ = api_.version_text(version.get());
    if (api_.version_major(version.get()) != 2)
      fail("its library is version {}, and inferry knows the C API of 2.x; install that", version_);
  }

  std::string version() const override { return version_; }
  runtime::Capabilities capabilities(const std::string& /*device*/) const override {
    return {.shares_layers = true,
            .compiles_own_format = true,
            .run_time_settings = {"profile", "buffers"},
            .other_transfers = {{"buffers", "float"}}};
  }

  std::vector<std::string> device_names() const override {
    std::vector<std::string> names;
    for (const Device& known : devices) names.emplace_back(known.name);
    return names;
  }

  DeviceStatus device(const std::string& name) const override {
    const auto* known = std::ranges::find(devices, name, &Device::name);
    if (known == devices.end()) return no_such_device(name);
    const std::lock_guard lock(mutex_);
    if (api_.is_available(known->processor) != 0)
      return {.name = name, .description = known->description, .usable = true};
    const char* cure = known->processor == Processor::dsp
                           ? "check that ADSP_LIBRARY_PATH has the Skel library of this SDK and chip, and "
                             "that this user may open /dev/*rpc*"
                       : known->processor == Processor::aip ? "few chips have one, so use snpe:dsp"
                                                            : "install the board's OpenCL driver";
    return {.name = name, .problem = fmt::format("SNPE finds no usable {}; {}", name, cure)};
  }

  std::unique_ptr<runtime::Executable> compile(const runtime::CompileRequest& request) override {
    const backends::Options options("snpe", request.settings,
                                    {"buffers", "init_cache", "platform", "profile", "shared_memory", "udo"});
    auto network = build(request, options);
    if (const auto order = split(request.device, "+"); order.size() > 1 && !has_told_.exchange(true)) {
      api_.log(LogLevel::info, "snpe",
               fmt::format("each layer runs on the first of {} that can take it, and SNPE does not say "
                           "which; --strict permits only those listed",
                           join(order)));
    }
    return network;
  }

 private:
  /// A DSP takes long over each build, so what one has told of a file's inputs is not asked again.
  std::unique_ptr<Network> build(const runtime::CompileRequest& request, const backends::Options& options) {
    std::error_code unknown;
    const std::pair file{request.path, fs::last_write_time(request.path, unknown)};
    std::unique_lock lock(mutex_);
    const std::vector<TensorInfo> known = own_inputs_[file];
    lock.unlock();
    auto network = std::make_unique<Network>(api_, request, options, known);
    lock.lock();
    if (request.shapes.empty() && !unknown) own_inputs_[file] = network->inputs;
    return network;
  }

  Api api_;
  std::string version_;
  mutable std::mutex mutex_;
  std::map<std::pair<fs::path, fs::file_time_type>, std::vector<TensorInfo>> own_inputs_;
  std::atomic<bool> has_told_ = false;
};

}  // namespace
}  // namespace inferry::snpe

INFERRY_BACKEND(snpe)
