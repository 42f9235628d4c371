#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace inferry::server {

struct Reply {
  unsigned status = 200;
  std::string type = "text/plain; charset=utf-8";
  std::string body{};

  /// If set, it is the body, or the range of it that was asked for. All but a plain file gives 404.
  std::filesystem::path file{};

  std::vector<std::pair<std::string, std::string>> headers{};
};

}  // namespace inferry::server
