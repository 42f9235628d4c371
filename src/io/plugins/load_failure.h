// The dynamic loader's messages, in plain words.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace inferry {

/// What decides whether a maker's build of a library can load.
struct Platform {
  static Platform current();

  bool is_arm = false;
  std::string glibc{};  ///< Such as "2.31".
};

/// The file that the loader's `message` says it did not find; empty if it says something else.
std::string absent_library(std::string_view message);

/// The cause and the cure, if the message is about a library that was built for a newer system.
std::optional<std::string> explain_old_system(std::string_view message,
                                              const Platform& platform = Platform::current());

/// The cause and the cure. `cure` is for all causes but a system that is too old.
std::string explain_load_failure(std::string_view message, std::string_view cure);

/// `cure`, which is to install Intel's or Qualcomm's wheel, unless the platform is too old for those.
std::string cure_by_wheel(std::string_view cure, const Platform& platform = Platform::current());

}  // namespace inferry
