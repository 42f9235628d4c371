#include "core/stragglers.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <memory>

namespace inferry {
namespace {

struct Straggler {
  std::future<void> ended;
  std::chrono::milliseconds patience;
  pid_t process = getpid();  // A forked child inherits the handler, but not the thread.
};

void await(int status, void* argument) {
  const std::unique_ptr<Straggler> straggler(static_cast<Straggler*>(argument));
  if (straggler->process != getpid()) return;
  if (straggler->ended.wait_for(straggler->patience) == std::future_status::ready) return;
  std::cout.flush();
  std::clog.flush();
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace

void await_at_exit(std::future<void> ended, std::chrono::milliseconds patience) {
  // Handlers run last to first, so this one precedes the destructors of all that the thread has used so far.
  on_exit(await, new Straggler{std::move(ended), patience});
}

}  // namespace inferry
