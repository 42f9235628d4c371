#include "core/threads/abandoned_threads.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <thread>

namespace inferry {
namespace {

using namespace std::chrono_literals;

constexpr int own_status = 7;
constexpr int destroyed_in_use = 8;

std::atomic<long> steps;
std::atomic<bool> finished;

void compute_for(std::chrono::milliseconds time) {
  for (const auto end = std::chrono::steady_clock::now() + time; std::chrono::steady_clock::now() < end;) {
    const auto memory = std::make_unique<volatile char[]>(100'000);  // It takes the allocator's lock.
    for (int i = 0; i < 10'000; ++i) ++steps;
  }
  finished = true;
}

void doze() {
  for (;; ++steps) std::this_thread::sleep_for(20ms);
}

/// The handler stands for a runtime's destructors, and for the application's.
[[noreturn]] void exit_during(const std::function<void()>& work, std::chrono::milliseconds patience) {
  std::atexit([] {
    const long before = steps;
    std::this_thread::sleep_for(100ms);
    if (steps != before) _exit(destroyed_in_use);
    std::fputs(finished ? "finished" : "halted", stderr);
  });
  for (int i = 0; i < 2; ++i) {
    std::packaged_task<void()> task(work);
    std::future<void> ended = task.get_future();
    await_at_exit(std::move(ended), patience, std::thread(std::move(task)));
  }
  std::exit(own_status);
}

const testing::ExitedWithCode as_asked(own_status);

TEST(AbandonedThreadsDeathTest, ExitWaitsForASlowThread) {
  EXPECT_EXIT(exit_during([] { compute_for(300ms); }, 1h), as_asked, "finished");
}

TEST(AbandonedThreadsDeathTest, ExitHaltsAThreadThatComputesForEverAndRunsItsHandlers) {
  EXPECT_EXIT(exit_during([] { compute_for(1h); }, 10ms), as_asked, "halted");
}

TEST(AbandonedThreadsDeathTest, ExitDoesNotWaitForAThreadThatSleeps) {
  EXPECT_EXIT(exit_during(doze, 1h), as_asked, "halted");
}

TEST(AbandonedThreadsDeathTest, ExitWaitsLongerForAThreadThatIsDeafToSignals) {
  const auto exit_with_signals_blocked = [] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    exit_during([] { compute_for(3s); }, 1s);
  };
  EXPECT_EXIT(exit_with_signals_blocked(), as_asked, "finished");
}

}  // namespace
}  // namespace inferry
