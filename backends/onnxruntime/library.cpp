#include "library.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/error.h"
#include "core/text.h"
#include "support/vendor_library.h"

namespace inferry::onnxruntime {
namespace {

constexpr const char* library_variable = "INFERRY_ONNXRUNTIME_LIBRARY";
constexpr std::string_view library_stem = "libonnxruntime.so";

/// The user's own come before the installation's. A wheel's file has the whole version in its name.
std::vector<fs::path> library_files(const runtime::Host& host) {
  std::vector<std::string> folders = split(environment("INFERRY_LIBRARY_PATH").value_or(""), ":");
  folders.push_back(host.vendor_folder);

  std::vector<fs::path> files;
  std::error_code ignored;
  for (const std::string& folder : folders) {
    for (const auto& entry : fs::directory_iterator(folder, ignored)) {
      if (entry.path().filename().string().starts_with(library_stem))
        files.push_back(fs::weakly_canonical(entry.path(), ignored));
    }
  }
  return files;
}

void require_version(const std::string& version) {
  const std::string least = fmt::format("1.{}", ORT_API_VERSION);
  if (strverscmp(version.c_str(), least.c_str()) >= 0) return;
  fail(
      "its library is version {}, and inferry was built for {} or later; upgrade it, or build with its "
      "headers",
      version, least);
}

std::string start_library(const char* variable, const std::vector<std::string>& names) {
  const backends::VendorLibrary library(
      variable, names, "install ONNX Runtime, or set INFERRY_ONNXRUNTIME_LIBRARY to its library");
  const OrtApiBase* base = backends::Function<const OrtApiBase*()>(library, "OrtGetApiBase")();
  std::string version = base->GetVersionString();
  require_version(version);  // Asked for an interface that it lacks, it would print a complaint.
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr)
    fail("{} lacks version {} of the interface; upgrade it", library.path().string(), ORT_API_VERSION);
  Ort::InitApi(api);
  return version;
}

/// One whose name says that it is too old stays unloaded, for it could never be unloaded again.
std::string start_file(const fs::path& file) {
  const std::string name = file.filename();
  if (name.starts_with(library_stem) && std::ranges::count(name, '.') > 2)
    require_version(name.substr(library_stem.size() + 1));
  return start_library(nullptr, {file});
}

}  // namespace

std::string load_library(const runtime::Host& host) {
  // Official builds report to Microsoft from the moment that they start, unless this is set.
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);

  std::string first_failure;
  for (const fs::path& file : environment(library_variable) ? std::vector<fs::path>{} : library_files(host)) {
    try {
      return start_file(file);
    } catch (const Error& error) {
      host.log(LogLevel::debug, "onnxruntime",
               fmt::format("{} is passed over: {}", file.string(), error.what()));
      if (first_failure.empty()) first_failure = error.what();
    }
  }
  try {
    return start_library(library_variable, {"libonnxruntime.so.1", "libonnxruntime.so"});
  } catch (const Error&) {
    if (first_failure.empty()) throw;
    throw Error(first_failure);
  }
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
