#pragma once

namespace inferry {

/// How many threads can run at once: the process's affinity, capped by its cgroup's quota.
int cpu_budget();

}  // namespace inferry
