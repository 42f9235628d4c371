#include "runtime/registry.h"

#include <algorithm>
#include <mutex>

#include "core/cpu_budget.h"
#include "core/error.h"
#include "core/log.h"
#include "core/module.h"
#include "core/text.h"

namespace inferry::runtime {
namespace {

struct KnownRuntime {
  const char* name;
  const char* when_missing;
};

constexpr const char* no_backend_yet =
    "this release of inferry has no backend for it; run the ONNX model on onnxruntime or openvino";

// Accelerators first. Other modules that are found follow these.
constexpr std::array<KnownRuntime, 6> known_runtimes{{
    {"tensorrt", no_backend_yet},
    {"rknn", no_backend_yet},
    {"snpe", no_backend_yet},
    {"qnn", no_backend_yet},
    {"onnxruntime", "its backend was not built; set ONNXRUNTIME_INCLUDE_DIR to its headers and build again"},
    {"openvino", "its backend was not built; set OpenVINO_DIR and build again"},
}};

std::map<std::string, fs::path> installed_modules() {
  std::map<std::string, fs::path> modules;
  for (const fs::path& folder : module_path("INFERRY_BACKEND_PATH", "backends")) {
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(folder, ignored)) {
      if (entry.path().extension() == ".so") modules.emplace(entry.path().stem().string(), entry.path());
    }
  }
  return modules;
}

std::unique_ptr<Backend> load(const std::string& runtime) {
  const auto modules = installed_modules();
  const auto file = modules.find(runtime);
  if (file == modules.end()) {
    const auto* known = std::ranges::find(known_runtimes, runtime, &KnownRuntime::name);
    fail("{}",
         known != known_runtimes.end() ? known->when_missing : "its backend is gone; install inferry again");
  }
  const auto tables = Module(file->second).tables<BackendTable>(BackendTable::id);
  if (tables.empty()) fail("{} belongs to another version of inferry; install again", file->second.string());
  return tables[0]->create({log::write, file->second.parent_path().parent_path() / "runtimes" / runtime});
}

}  // namespace

std::vector<std::string> runtime_names() {
  std::vector<std::string> names;
  names.reserve(known_runtimes.size());
  for (const KnownRuntime& known : known_runtimes) names.emplace_back(known.name);
  for (const auto& [name, file] : installed_modules()) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

bool is_installed(const std::string& runtime) { return installed_modules().contains(runtime); }

Settings settings_of(const std::string& runtime, const Settings& all) {
  Settings own;
  for (const auto& [key, value] : all) {
    if (lower(key).starts_with(runtime + ".")) own[key.substr(runtime.size() + 1)] = value;
  }
  return own;
}

Settings without_runtime_settings(Settings all) {
  for (const std::string& runtime : runtime_names())
    std::erase_if(all, [&](const auto& setting) { return lower(setting.first).starts_with(runtime + "."); });
  return all;
}

Backend& backend_for(const std::string& runtime) {
  struct Loaded {
    std::unique_ptr<Backend> backend;
    std::string problem;
  };
  // Never destroyed: a runtime's threads, and models in static variables, may outlive this function's
  // statics.
  static auto& loaded = *new std::map<std::string, Loaded>;
  static std::mutex mutex;

  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = loaded.try_emplace(runtime);
  if (is_new) {
    try {
      entry->second.backend = load(runtime);
    } catch (const std::exception& error) {
      entry->second.problem = one_line(error.what());
    }
  }
  if (!entry->second.backend) fail("{}", entry->second.problem);
  return *entry->second.backend;
}

}  // namespace inferry::runtime

namespace inferry {

std::vector<RuntimeStatus> runtimes() {
  std::vector<RuntimeStatus> all;
  for (const std::string& name : runtime::runtime_names()) {
    RuntimeStatus& status = all.emplace_back(RuntimeStatus{.name = name});
    try {
      const runtime::Backend& backend = runtime::backend_for(name);
      status.version = backend.version();
      for (const std::string& device : backend.device_names())
        status.devices.push_back(backend.device(device));
      status.usable = std::ranges::any_of(status.devices, &DeviceStatus::usable);
      if (!status.usable) status.problem = "none of its devices is usable";
    } catch (const std::exception& error) {
      status.problem = one_line(error.what());
    }
  }
  return all;
}

int available_threads() { return cpu_budget(); }

std::string_view version() { return INFERRY_VERSION; }

}  // namespace inferry
