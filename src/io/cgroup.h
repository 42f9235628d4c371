// The limits of the process's cgroup, v1 or v2, and of those above it. `root` stands for "/".
#pragma once

#include <filesystem>
#include <optional>

namespace inferry {

/// The tightest CPU quota, in cores.
std::optional<double> cgroup_quota(const std::filesystem::path& root);

/// The fewest bytes that any of them has left. Cached files that the kernel would drop first count as free.
std::optional<double> cgroup_spare_bytes(const std::filesystem::path& root);

}  // namespace inferry
