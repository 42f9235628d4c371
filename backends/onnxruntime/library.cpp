#include "library.h"

#include <cstdlib>

#include "core/error.h"
#include "core/text.h"
#include "support/vendor_library.h"

namespace inferry::onnxruntime {
namespace {

/// A wheel's file has the whole version in its name.
std::vector<std::string> library_candidates(const runtime::Host& host) {
  std::vector<std::string> folders = split(environment("INFERRY_LIBRARY_PATH").value_or(""), ":");
  folders.insert(folders.begin(), host.vendor_folder);

  std::vector<std::string> candidates;
  std::error_code ignored;
  for (const std::string& folder : folders) {
    for (const auto& entry : fs::directory_iterator(folder, ignored)) {
      if (entry.path().filename().string().starts_with("libonnxruntime.so"))
        candidates.push_back(entry.path());
    }
  }
  candidates.insert(candidates.end(), {"libonnxruntime.so.1", "libonnxruntime.so"});
  return candidates;
}

}  // namespace

std::string load_library(const runtime::Host& host) {
  // Official builds report to Microsoft from the moment that they start, unless this is set.
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);

  const backends::VendorLibrary library(
      "INFERRY_ONNXRUNTIME_LIBRARY", library_candidates(host),
      "install ONNX Runtime, or set INFERRY_ONNXRUNTIME_LIBRARY to its library");
  const OrtApiBase* base = backends::Function<const OrtApiBase*()>(library, "OrtGetApiBase")();
  std::string version = base->GetVersionString();
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr) {
    fail(
        "its library is version {}, and inferry was built for 1.{} or later; upgrade it, or build with its "
        "headers",
        version, ORT_API_VERSION);
  }
  Ort::InitApi(api);
  return version;
}

Ort::Env create_environment(const runtime::Host& host) {
  const auto forward = [](void* log, OrtLoggingLevel severity, const char*, const char*,
                          const char* source_line, const char* message) {
    // Its errors are thrown as well, and reported once by whoever catches them.
    // It also warns of untidy exports, as with unused initializers, which change no result; and that what it
    // saves suits only this processor, which the cache and engine files check.
    const auto is_from = [&](std::string_view file) {
      return std::string_view(source_line).starts_with(file);
    };
    const bool is_chatter = is_from("graph.cc") || is_from("model.cc") || is_from("execution_frame.cc") ||
                            is_from("constant_folding.cc") ||
                            std::string_view(message).starts_with("Serializing optimized model");
    const bool matters = severity == ORT_LOGGING_LEVEL_WARNING && !is_chatter;
    const LogLevel level = matters ? LogLevel::warning : LogLevel::debug;
    reinterpret_cast<runtime::Log>(log)(level, "onnxruntime", message);
  };
  return {ORT_LOGGING_LEVEL_WARNING, "inferry", forward, reinterpret_cast<void*>(host.log)};
}

}  // namespace inferry::onnxruntime
