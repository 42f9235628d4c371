// The simulated GPU behind the stand-in for CUDA's driver, which the stand-in for TensorRT computes on too.
//
// Its memory is mapped without access except while its own work runs, and ends at a page that never has any.
// A stream's work runs only when somebody waits for it. Besides those of simulator.h, these variables control
// it:
//   SIMULATOR_GPU=MULTIPROCESSORS[:GIB[:COUNT]]  16:64:1 by default
//   SIMULATOR_FAIL=NAME:FIRST:-1                 that kernel, or cuGraphLaunch, succeeds and does nothing
#pragma once

#include <cuda.h>

#include <functional>
#include <mutex>

#pragma GCC visibility push(default)
namespace inferry::simulator::gpu {

using Work = std::function<void()>;

/// Each call of the driver holds it, and so does running work.
std::recursive_mutex& mutex();

struct Hardware {
  int multiprocessors, gibibytes, count;
};
const Hardware& hardware();

/// The GPU of the thread's context, or -1.
int current();

/// Full of NaN. Freed memory is never handed out again.
void* allocate(std::size_t size, bool is_pinned = false);
void release(void* memory, bool is_pinned = false);

enum class Place { pageable, pinned, device };

/// Ends the process for a range that leaves its allocation, or lies on another GPU than the current one.
Place place_of(const void* memory, std::size_t size);

/// While one lives, the GPU's memory can be touched.
struct Access {
  Access();
  Access(const Access&) = delete;
  Access& operator=(const Access&) = delete;
  ~Access();
};

/// The stream must be the current context's. A capture records the work instead.
void enqueue(CUstream stream, Work work);

/// Runs all that is queued. During a capture it spoils that, and gives false.
bool finish(CUstream stream);
bool is_capturing(CUstream stream);
int number_of(CUstream stream);

/// Logs a call of the driver, and gives why it fails, if it does.
CUresult start_call(const char* function, bool needs_context = true);

}  // namespace inferry::simulator::gpu
#pragma GCC visibility pop

/// Begins a function of the driver.
#define INFERRY_DRIVER_CALL(needs_context)                      \
  const std::lock_guard lock(inferry::simulator::gpu::mutex()); \
  if (const CUresult refusal = inferry::simulator::gpu::start_call(__func__, needs_context)) return refusal
