#include "io/cpu_budget.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "io/cgroup.h"

namespace inferry {

int cpu_budget() {
  cpu_set_t allowed;
  int cores = sched_getaffinity(getpid(), sizeof(allowed), &allowed) == 0
                  ? CPU_COUNT(&allowed)
                  : static_cast<int>(std::thread::hardware_concurrency());
  // Rounded down: a thread more than the quota pays for gets every thread throttled.
  if (const auto quota = cgroup_quota("/")) cores = std::min(cores, static_cast<int>(*quota));
  return std::max(cores, 1);
}

}  // namespace inferry
