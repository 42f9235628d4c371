#include "library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <sstream>
#include <stdexcept>

namespace inferry::onnxruntime {
namespace {

constexpr const char* library_variable = "INFERRY_ONNXRUNTIME_LIBRARY";

std::vector<std::string> library_candidates(const runtime::Host& host) {
  if (const char* chosen = std::getenv(library_variable); chosen != nullptr && *chosen != '\0')
    return {chosen};
  std::vector<std::string> folders{host.vendor_folder};
  const char* listed = std::getenv("INFERRY_LIBRARY_PATH");
  std::istringstream list(listed == nullptr ? "" : listed);
  for (std::string folder; std::getline(list, folder, ':');) folders.push_back(folder);

  std::vector<std::string> candidates;
  std::error_code ignored;
  for (const std::string& folder : folders) {
    for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
      if (entry.path().filename().string().starts_with("libonnxruntime.so"))
        candidates.push_back(entry.path());
    }
  }
  candidates.insert(candidates.end(), {"libonnxruntime.so.1", "libonnxruntime.so"});
  return candidates;
}

void* open_library(const runtime::Host& host) {
  std::string first_failure;
  for (const std::string& candidate : library_candidates(host)) {
    if (void* library = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    if (first_failure.empty()) first_failure = dlerror();
  }
  throw std::runtime_error(first_failure + "; install ONNX Runtime, or set " + library_variable +
                           " to its library");
}

}  // namespace

std::string load_library(const runtime::Host& host) {
  // Official builds report to Microsoft from the moment that they start, unless this is set.
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);
  const auto get_base =
      reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(open_library(host), "OrtGetApiBase"));
  if (get_base == nullptr)
    throw std::runtime_error(std::string(library_variable) + " does not name ONNX Runtime");
  std::string version = get_base()->GetVersionString();
  const OrtApi* api = get_base()->GetApi(ORT_API_VERSION);
  if (api == nullptr) {
    throw std::runtime_error("its library is version " + version + ", and inferry was built for 1." +
                             std::to_string(ORT_API_VERSION) +
                             " or later; upgrade it, or build with its headers");
  }
  Ort::InitApi(api);
  return version;
}

Ort::Env create_environment(const runtime::Host& host) {
  const auto forward = [](void* log, OrtLoggingLevel severity, const char*, const char*, const char*,
                          const char* message) {
    // Its errors are thrown as well, and reported once by whoever catches them.
    // It also warns that what it saves suits only this processor, which the cache and engine files check.
    const bool matters = severity == ORT_LOGGING_LEVEL_WARNING &&
                         !std::string_view(message).starts_with("Serializing optimized model");
    const LogLevel level = matters ? LogLevel::warning : LogLevel::debug;
    reinterpret_cast<decltype(runtime::Host::log)>(log)(level, "onnxruntime", message);
  };
  return {ORT_LOGGING_LEVEL_WARNING, "inferry", forward, reinterpret_cast<void*>(host.log)};
}

}  // namespace inferry::onnxruntime
