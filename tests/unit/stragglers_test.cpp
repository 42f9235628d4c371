#include "core/stragglers.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace inferry {
namespace {

using namespace std::chrono_literals;

constexpr int own_status = 7;
constexpr int destroyed_in_use = 8;
constexpr int destroyed_after_use = 9;

std::atomic<bool> in_use;

/// The exit handler stands for a runtime's destructors.
[[noreturn]] void exit_during_work(std::chrono::milliseconds work, std::chrono::milliseconds patience) {
  in_use = true;
  std::atexit([] { _exit(in_use ? destroyed_in_use : destroyed_after_use); });
  std::packaged_task<void()> task([work] {
    std::this_thread::sleep_for(work);
    in_use = false;
  });
  await_at_exit(task.get_future(), patience);
  std::thread(std::move(task)).detach();
  std::fputs("buffered", fdopen(dup(STDERR_FILENO), "w"));
  std::exit(own_status);
}

TEST(StragglersDeathTest, ExitWaitsForASlowThread) {
  EXPECT_EXIT(exit_during_work(100ms, 1h), testing::ExitedWithCode(destroyed_after_use), "");
}

TEST(StragglersDeathTest, ExitDestroysNothingUnderAThreadThatHangs) {
  EXPECT_EXIT(exit_during_work(1h, 10ms), testing::ExitedWithCode(own_status), "buffered");
}

}  // namespace
}  // namespace inferry
