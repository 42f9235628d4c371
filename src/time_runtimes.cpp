// lib/inferry/time-runtimes, which the library starts; see runtime/timing/timer.h.
#include <unistd.h>

#include "runtime/timing/contest.h"

int main() { _exit(inferry::detail::time_runtimes()); }
