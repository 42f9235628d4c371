// `exit` destroys the runtimes' static objects, and a thread that still uses them crashes the process. Only
// the application may end its process, so such a thread is halted instead, and `exit` goes on. It is all in
// this header, since the Python module needs it too and sees none of the library's private symbols.
#pragma once

#include <link.h>
#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <functional>
#include <optional>
#include <string_view>
#include <thread>
#include <vector>

namespace inferry::halt {

struct Thread {
  std::optional<pthread_t> handle{};  ///< It must stay valid, so the thread is not detached.
  std::function<bool()> has_ended = [] { return false; };
};

namespace detail {

using Clock = std::chrono::steady_clock;

/// Where a thread may hold a lock that the application's exit handlers need: the allocator's, stdio's, ours.
inline constexpr std::array<std::string_view, 10> libraries_with_locks{
    "/libc.so",    "/libpthread",     "/ld-linux",    "/libstdc++",   "/libgcc_s",
    "/libinferry", "/codecs/ffmpeg-", "/libjemalloc", "/libtcmalloc", "linux-vdso"};

// What the signal's handler shares with the exiting thread.
inline std::array<std::array<std::uintptr_t, 2>, 32> code_with_locks;
inline std::atomic<bool> halts_anywhere;
inline std::atomic<pthread_t> halted;

inline void find_code_with_locks() {
  std::size_t count = 0;
  const auto visit = [](dl_phdr_info* library, std::size_t /*size*/, void* found) {
    const auto is_it = [&](std::string_view name) {
      return std::string_view(library->dlpi_name).find(name) != std::string_view::npos;
    };
    if (std::ranges::none_of(libraries_with_locks, is_it)) return 0;
    std::size_t& next = *static_cast<std::size_t*>(found);
    for (int i = 0; i < library->dlpi_phnum && next < code_with_locks.size(); ++i) {
      const auto& segment = library->dlpi_phdr[i];
      const std::uintptr_t start = library->dlpi_addr + segment.p_vaddr;
      if ((segment.p_flags & PF_X) != 0) code_with_locks[next++] = {start, start + segment.p_memsz};
    }
    return 0;
  };
  dl_iterate_phdr(visit, &count);
}

inline void halt_here(int /*signal*/, siginfo_t* /*about*/, [[maybe_unused]] void* context) {
#if defined(__x86_64__)
  const std::uintptr_t place = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
  const std::uintptr_t place = static_cast<ucontext_t*>(context)->uc_mcontext.pc;
#else
  const std::uintptr_t place = 0;
#endif
  for (const auto& [start, end] : code_with_locks) {
    if (start <= place && place < end && !halts_anywhere) return;
  }
  halted = pthread_self();
  while (true) pause();
}

/// Takes a signal that nobody handles; 0 if there is none. Under qemu, the highest few are never delivered.
inline int claim_signal() {
  for (int number = SIGRTMAX - 8; number >= SIGRTMIN; --number) {
    struct sigaction action {};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_sigaction = halt_here;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigfillset(&action.sa_mask);
    if (sigaction(number, &action, nullptr) == 0) return number;
  }
  return 0;
}

/// Sleeps for a moment, and says whether the clock's owner has hardly computed in it.
inline bool rests(clockid_t clock) {
  const auto used = [&] {
    timespec time{};
    clock_gettime(clock, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  };
  const auto before = used();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  return used() - before < std::chrono::milliseconds(2);
}

/// False if the thread does not answer, as when the application has blocked every signal in it.
inline bool halt(const Thread& thread, int signal) {
  clockid_t clock{};
  if (!thread.handle || signal == 0 || pthread_getcpuclockid(*thread.handle, &clock) != 0) return false;
  constexpr int tries = 1000;
  const int careful_tries = rests(clock) ? 0 : tries / 2;  // One that sleeps does so in the C library.
  for (int i = 0; i < tries && !thread.has_ended(); ++i) {
    halts_anywhere = i >= careful_tries;
    pthread_kill(*thread.handle, signal);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    if (pthread_equal(halted, *thread.handle) != 0) return true;
  }
  return false;
}

}  // namespace detail

/// For an exit handler. The threads get `patience` to end, unless nothing computes any more. The rest are
/// halted.
inline void finish_or_halt(std::vector<Thread> threads, std::chrono::milliseconds patience) {
  using namespace detail;
  // The whole process's time counts, since a runtime shares the work with threads of its own.
  const auto await = [&](std::chrono::milliseconds most) {
    const Clock::time_point deadline = Clock::now() + most;
    do {
      std::erase_if(threads, [](const Thread& thread) { return thread.has_ended(); });
    } while (!threads.empty() && Clock::now() < deadline && !rests(CLOCK_PROCESS_CPUTIME_ID));
  };
  await(patience);
  if (threads.empty()) return;

  find_code_with_locks();
  const int signal = claim_signal();
  bool all_halted = true;
  for (const Thread& thread : threads) all_halted &= halt(thread, signal) || thread.has_ended();
  await(all_halted ? patience : 12 * patience);  // The runtime's threads finish what they were given.
}

}  // namespace inferry::halt
