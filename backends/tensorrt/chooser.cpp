// TensorRT's C++ interface changes with each major version, so each has a module of its own. This one finds
// which the system has, and passes on to that.
#include <dlfcn.h>

#include <set>

#include "core/error.h"
#include "core/text.h"
#include "runtime/backend.h"
#include "support/vendor_library.h"

namespace inferry::tensorrt {
namespace {

constexpr const char* library_variable = "INFERRY_TENSORRT_LIBRARY";
constexpr int oldest_major = 10;

using Majors = std::set<int, std::greater<>>;

Majors modules_in(const fs::path& folder) {
  Majors majors;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const auto major = parse_number<int>(entry.path().stem().string());
    if (major && entry.path().extension() == ".so") majors.insert(*major);
  }
  return majors;
}

/// LD_LIBRARY_PATH and the system's own, where JetPack and NVIDIA's packages put TensorRT.
std::vector<fs::path> loader_folders() {
  const std::unique_ptr<void, int (*)(void*)> program(dlopen(nullptr, RTLD_LAZY), dlclose);
  Dl_serinfo sizes{};
  if (!program || dlinfo(program.get(), RTLD_DI_SERINFOSIZE, &sizes) != 0) return {};
  std::vector<Dl_serinfo> memory(sizes.dls_size / sizeof(sizes) + 1, sizes);
  if (dlinfo(program.get(), RTLD_DI_SERINFO, memory.data()) != 0) return {};
  std::vector<fs::path> folders;
  for (const Dl_serpath& path : std::span(memory[0].dls_serpath, sizes.dls_cnt))
    folders.emplace_back(path.dls_name);
  return folders;
}

/// By the names of files, since a library that is of no use should not be loaded by every run.
std::optional<int> newest_on_system() {
  constexpr int long_ago = 7;
  constexpr int far_ahead = 15;
  for (const fs::path& folder : loader_folders()) {
    for (int major = far_ahead; major >= long_ago; --major) {
      if (is_file(folder / fmt::format("libnvinfer.so.{}", major))) return major;
    }
  }
  return std::nullopt;
}

std::string listed(const Majors& majors) {
  std::vector<std::string> numbers;
  for (const int major : majors) numbers.insert(numbers.begin(), std::to_string(major));
  return join(numbers, " or ");
}

[[noreturn]] void refuse(int major, const Majors& served) {
  if (major < oldest_major) {
    fail(
        "this system has TensorRT {}, and inferry needs 10.3 or later; upgrade it, on a Jetson Orin with "
        "JetPack 6.1 or later",
        major);
  }
  fail(
      "this system has TensorRT {0}, and this inferry was built {1}; install a release that serves {0}, or "
      "build inferry with that version's headers",
      major, served.empty() ? "without NVIDIA's headers" : "for TensorRT " + listed(served));
}

/// Of the library that the environment names, else of the newest that there is a module for.
int major_to_use(const Majors& served) {
  const bool is_named = environment(library_variable).has_value();
  std::vector<std::string> names;
  for (const int major : served) names.push_back(fmt::format("libnvinfer.so.{}", major));
  try {
    if (!is_named && served.empty()) {
      fail(
          "this inferry was built without TensorRT; on a machine with an NVIDIA GPU, install a release that "
          "has it, or build inferry with the headers of TensorRT 10.3 or later, and CUDA");
    }
    const backends::VendorLibrary library(
        library_variable, names,
        fmt::format(
            "on a machine with an NVIDIA GPU, install TensorRT {}, or set {}; elsewhere, run the ONNX model",
            listed(served), library_variable));
    // 8.5.2 is 8502, and 10.3.0 is 100300.
    const int version = backends::Function<std::int32_t()>(library, "getInferLibVersion")();
    return version / (version < 10000 ? 1000 : 10000);
  } catch (const Error&) {
    const std::optional<int> other = is_named ? std::nullopt : newest_on_system();
    if (!other || served.contains(*other)) throw;
    return *other;
  }
}

std::unique_ptr<runtime::Backend> create_for_system(const runtime::Host& host) {
  const fs::path folder = host.vendor_folder.parent_path().parent_path() / "backends/tensorrt";
  const Majors served = modules_in(folder);
  const int major = major_to_use(served);
  if (!served.contains(major)) refuse(major, served);

  const backends::VendorLibrary module(nullptr, {folder / fmt::format("{}.so", major)},
                                       "install inferry again");
  const inferry_plugin* entry = backends::Function<const inferry_plugin*()>(module, "inferry_plugin_entry")();
  const inferry_interface& interface = entry->interfaces[0];
  if (std::string_view(interface.id) != runtime::BackendTable::id)
    fail("{} belongs to another version of inferry; install again", module.path().string());
  return static_cast<const runtime::BackendTable*>(interface.table)->create(host);
}

constexpr runtime::BackendTable chooser{create_for_system};

}  // namespace
}  // namespace inferry::tensorrt

INFERRY_PLUGIN("tensorrt", INFERRY_VERSION, {inferry::runtime::BackendTable::id, &inferry::tensorrt::chooser})
