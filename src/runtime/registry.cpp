#include "runtime/registry.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "io/cpu_budget.h"
#include "io/plugins/load_failure.h"
#include "io/plugins/module.h"
#include "io/plugins/shared_library.h"
#include "runtime/cache.h"

namespace inferry::runtime {
namespace {

using Kind = RuntimeFacts::Kind;

// Built or not. Other modules that are found follow these.
constexpr auto known_runtimes = [] {
  auto all = std::to_array<RuntimeFacts>({
#include "runtime/facts.inc"
  });
  std::ranges::sort(all, {}, &RuntimeFacts::rank);
  return all;
}();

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
  if (file == modules.end()) fail("{}", facts_of(runtime).when_missing);
  if (const char* cure = facts_of(runtime).wheel_cure) require_loadable(file->second, cure_by_wheel(cure));
  const auto tables = Module(file->second).tables<BackendTable>(BackendTable::id);
  if (tables.empty()) fail("{} belongs to another version of inferry; install again", file->second.string());
  return tables[0]->create({log::write, log::progress, cache::load, cache::store,
                            file->second.parent_path().parent_path() / "runtimes" / runtime});
}

}  // namespace

RuntimeFacts facts_of(const std::string& runtime) {
  const auto* known = std::ranges::find(known_runtimes, runtime, &RuntimeFacts::name);
  return known != known_runtimes.end() ? *known : RuntimeFacts{};
}

std::string reference_runtime() {
  return std::ranges::find_if(known_runtimes, &RuntimeFacts::is_reference)->name;
}

std::vector<std::string> runtime_names() {
  std::vector<std::string> names;
  names.reserve(known_runtimes.size());
  for (const RuntimeFacts& known : known_runtimes) names.emplace_back(known.name);
  for (const auto& [name, file] : installed_modules()) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

bool is_automatic_for(const std::string& runtime, Format format) {
  if (format != Format::onnx) return facts_of(runtime).reads(format);
  const Kind kind = facts_of(runtime).kind;
  if (kind == Kind::only_when_named || !installed_modules().contains(runtime)) return false;
  try {
    if (kind == Kind::accelerator) backend_for(runtime);
    return true;
  } catch (const Error& error) {
    log::debug("{} is not on this machine: {}", runtime, error.what());
    return false;
  }
}

std::string stamp_of(const std::string& runtime) {
  const fs::path file = installed_modules()[runtime];
  std::error_code ignored;
  return fmt::format("{} {}", fs::file_size(file, ignored),
                     fs::last_write_time(file, ignored).time_since_epoch().count());
}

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
  // Never destroyed: a runtime's threads, and models in static variables, may outlive other statics.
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
      if (!status.usable) status.problem = status.devices.at(0).problem;
    } catch (const std::exception& error) {
      status.problem = one_line(error.what());
    }
  }
  return all;
}

int available_threads() { return cpu_budget(); }

std::string_view version() { return INFERRY_VERSION; }

}  // namespace inferry
