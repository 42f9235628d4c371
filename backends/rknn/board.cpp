#include "board.h"

#include <fcntl.h>
#include <unistd.h>

#include "api.h"
#include "core/error.h"
#include "core/text.h"

namespace inferry::rknn {
namespace {

/// Variants such as rk3588s count as their family.
std::string chip_among(std::string_view names) {
  for (const char* chip : {"rk3588", "rk3576", "rk3568", "rk3566", "rk3562", "rv1126b"}) {
    if (names.find(chip) != std::string_view::npos) return chip;
  }
  return {};
}

std::string chip_of(const fs::path& root) {
  // Containers may show only the second.
  for (const char* file : {"proc/device-tree/compatible", "sys/firmware/devicetree/base/compatible"}) {
    if (access((root / file).c_str(), R_OK) == 0) return chip_among(read_file(root / file));
  }
  return {};
}

/// The driver offers /dev/rknpu, or one of the render nodes. Empty if it is not loaded.
fs::path device_node(const fs::path& root) {
  std::error_code ignored;
  if (fs::exists(root / "dev/rknpu", ignored) || fs::exists(root / "sys/class/misc/rknpu", ignored))
    return root / "dev/rknpu";
  for (const auto& node : fs::directory_iterator(root / "sys/class/drm", ignored)) {
    const std::string driver = fs::read_symlink(node.path() / "device/driver", ignored).filename();
    if (lower(driver) == "rknpu" && node.path().filename().string().starts_with("renderD"))
      return root / "dev/dri" / node.path().filename();
  }
  return {};
}

std::string driver_problem_of(const fs::path& root) {
  const fs::path node = device_node(root);
  if (node.empty())
    return "the kernel has no rknpu driver; boot Rockchip's vendor kernel, for the mainline one has another";
  if (faccessat(AT_FDCWD, node.c_str(), R_OK | W_OK, AT_EACCESS) == 0) return {};
  if (errno == ENOENT)
    return fmt::format("{0} is missing; give a container the NPU with --device {0}", node.string());
  return fmt::format("this user may not open {}; run `sudo usermod -aG render,video $USER` and log in again",
                     node.string());
}

std::vector<int> numbers_of(const std::string& version) {
  std::vector<int> numbers;
  for (const std::string& part : split(version, ".")) numbers.push_back(parse_number<int>(part).value_or(0));
  return numbers;
}

/// From the JSON that the converter writes at the end of the file.
std::string target_chip_of(std::string_view model) {
  const std::size_t key = model.rfind("\"target_platform\"");
  if (key == std::string_view::npos) return {};
  const std::vector<std::string> words = split(model.substr(key, 64), "\":[],} ");
  return words.size() > 1 ? lower(words[1]) : "";
}

}  // namespace

Board Board::detect(const fs::path& root) {
  const std::string seen = chip_of(root);
  return {seen.empty() ? chip_among(lower(environment("INFERRY_RKNN_CHIP").value_or(""))) : seen,
          !seen.empty(), driver_problem_of(root)};
}

std::string Board::explain_refusal(int status, std::string_view model,
                                   const std::string& runtime_version) const {
  const std::string target = target_chip_of(model);
  const std::string converter = version_after(model, "compiler version: ");
  const auto is_rk356x = [](const std::string& name) { return name == "rk3566" || name == "rk3568"; };
  const bool is_for_another =
      !target.empty() && !chip.empty() && target != chip && !(is_rk356x(target) && is_rk356x(chip));
  const std::string code = fmt::format("rknn_init gave error {}", status);

  if (status == other_chip || is_for_another) {
    return fmt::format("it was converted for {}; convert it again with --target {} ({})",
                       target.empty() ? "another chip" : target, chip.empty() ? "set to this one" : chip,
                       code);
  }
  // Without a driver that it can open, the runtime reports a general failure, whatever the model.
  if ((status == failure || status == device_unavailable) && !driver_problem.empty())
    return fmt::format("{} ({})", driver_problem, code);
  if (status != driver_mismatch && status != out_of_memory && !runtime_version.empty() &&
      numbers_of(converter) > numbers_of(runtime_version)) {
    return fmt::format(
        "it was converted with rknn-toolkit2 {0}, and librknnrt.so is {1}; install the library of {0} or "
        "later ({2})",
        converter, runtime_version, code);
  }
  return "rknn_init failed: " + explain(status);
}

}  // namespace inferry::rknn
