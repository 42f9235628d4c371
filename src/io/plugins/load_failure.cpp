#include "io/plugins/load_failure.h"

#include <fmt/format.h>
#include <gnu/libc-version.h>

#include <cstring>

namespace inferry {
namespace {

constexpr const char* glibc_of_arm_wheels = "2.34";

bool predates_arm_wheels(const Platform& platform) {
  return strverscmp(platform.glibc.c_str(), glibc_of_arm_wheels) < 0;
}

std::string cure_by_upgrade(const Platform& platform) {
  return fmt::format("upgrade the system{}",
                     predates_arm_wheels(platform) ? " to Ubuntu 22.04, Debian 12 or later" : "");
}

std::string_view text_between(std::string_view text, std::string_view before, std::string_view after) {
  const std::size_t start = text.find(before);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + before.size());
  return text.substr(0, text.rfind(after));
}

}  // namespace

Platform Platform::current() {
#ifdef __aarch64__
  return {true, gnu_get_libc_version()};
#else
  return {false, gnu_get_libc_version()};
#endif
}

std::string absent_library(std::string_view message) {
  const std::size_t end = message.find(": cannot open shared object file: No such file");
  return std::string(message.substr(0, end == std::string_view::npos ? 0 : end));
}

std::optional<std::string> explain_old_system(std::string_view message, const Platform& platform) {
  // The loader names the first version that it misses, which need not be the newest.
  const std::string_view version = text_between(message, ": version `", "' not found");
  std::string_view library = text_between(message, "(required by ", ")");
  library.remove_prefix(library.rfind('/') + 1);
  if (version.starts_with("GLIBC_")) {
    return fmt::format("this system's glibc {} is too old for {}, which asks for {}; {}", platform.glibc,
                       library, version, cure_by_upgrade(platform));
  }
  if (version.starts_with("GLIBCXX_") || version.starts_with("CXXABI_")) {
    return fmt::format("this system's libstdc++ is too old for {}, which asks for {}; {}", library, version,
                       cure_by_upgrade(platform));
  }
  return std::nullopt;
}

std::string explain_load_failure(std::string_view message, std::string_view cure) {
  if (const auto explanation = explain_old_system(message)) return *explanation;
  const std::string absent = absent_library(message);
  return fmt::format("{}; {}", absent.empty() ? std::string(message) : absent + " was not found", cure);
}

std::string cure_by_wheel(std::string_view cure, const Platform& platform) {
  if (!platform.is_arm || !predates_arm_wheels(platform)) return std::string(cure);
  return fmt::format("its maker's build for arm64 needs glibc {}, and this system has {}; {}",
                     glibc_of_arm_wheels, platform.glibc, cure_by_upgrade(platform));
}

}  // namespace inferry
