#include "io/cgroup.h"

#include <algorithm>
#include <fstream>

#include "core/text.h"
#include "io/files.h"

namespace inferry {
namespace {

std::optional<double> quota_in(const fs::path& group) {
  double quota = 0;  // Stays 0 for v2's "max", and is -1 for no limit in v1.
  double period = 0;
  if (std::ifstream v2(group / "cpu.max"); v2) {
    v2 >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

std::optional<double> spare_bytes_in(const fs::path& group) {
  const bool is_v2 = is_file(group / "memory.max");
  double limit = 0;
  if (!(std::ifstream(group / (is_v2 ? "memory.max" : "memory.limit_in_bytes")) >> limit))
    return std::nullopt;
  double used = 0;
  std::ifstream(group / (is_v2 ? "memory.current" : "memory.usage_in_bytes")) >> used;
  std::ifstream details(group / "memory.stat");
  std::string name;
  for (double bytes = 0; details >> name >> bytes;) {
    if (name == (is_v2 ? "inactive_file" : "total_inactive_file")) used -= bytes;
  }
  return limit - used;
}

std::optional<double> tightest_of(const fs::path& root, const char* controller,
                                  std::optional<double> (*limit_in)(const fs::path&)) {
  std::optional<double> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // "id:controllers:/path"
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && std::ranges::count(split(controllers, ","), controller) == 0) continue;

    const fs::path mount = root / "sys/fs/cgroup" / controllers;
    for (fs::path group = fs::path(line.substr(second + 1)).relative_path();; group = group.parent_path()) {
      if (const auto limit = limit_in(mount / group)) tightest = std::min(*limit, tightest.value_or(*limit));
      if (group.empty()) break;
    }
  }
  return tightest;
}

}  // namespace

std::optional<double> cgroup_quota(const fs::path& root) { return tightest_of(root, "cpu", quota_in); }

std::optional<double> cgroup_spare_bytes(const fs::path& root) {
  return tightest_of(root, "memory", spare_bytes_in);
}

}  // namespace inferry
