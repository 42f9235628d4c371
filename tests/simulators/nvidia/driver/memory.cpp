#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <memory>

#include "gpu.h"
#include "simulator.h"

namespace inferry::simulator::gpu {
namespace {

struct Allocation : Counted {
  std::byte* pages = nullptr;
  std::size_t mapped = 0;  // Without the page that guards its end.
  std::size_t size = 0;
  bool is_pinned = false;
  int gpu = current();
};

auto& allocations = *new std::map<const std::byte*, Allocation>;
int accesses = 0;

void protect_all(int protection) {
  for (const auto& [address, allocation] : allocations) {
    if (!allocation.is_pinned) mprotect(allocation.pages, allocation.mapped, protection);
  }
}

std::size_t rounded_up(std::size_t size, std::size_t step) { return (size + step - 1) / step * step; }

CUresult free_memory(const char* function, void* memory, bool is_pinned) {
  const std::lock_guard lock(mutex());
  const CUresult status = start_call(function);
  if (status != CUDA_ERROR_INVALID_CONTEXT) release(memory, is_pinned);
  return status;
}

CUresult copy_now(void* to, const void* from, std::size_t size, bool is_upload) {
  if (size == 0) return CUDA_SUCCESS;
  require((place_of(to, size) == Place::device) == is_upload &&
              (place_of(from, size) == Place::device) != is_upload,
          "a copy goes the way that its name says");
  finish(nullptr);
  const Access access;
  std::memcpy(to, from, size);
  return CUDA_SUCCESS;
}

}  // namespace

void* allocate(std::size_t size, bool is_pinned) {
  const std::lock_guard lock(mutex());
  const std::size_t page = getpagesize();
  const std::size_t used = rounded_up(std::max<std::size_t>(size, 1), 256);
  const std::size_t mapped = rounded_up(used, page);
  void* pages = mmap(nullptr, mapped + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(pages != MAP_FAILED && mprotect(pages, mapped, PROT_READ | PROT_WRITE) == 0,
          "the test must fit the memory");
  std::memset(pages, 0xFF, mapped);
  if (!is_pinned && accesses == 0) mprotect(pages, mapped, PROT_NONE);
  std::byte* address = static_cast<std::byte*>(pages) + mapped - used;
  Allocation& allocation = allocations[address];
  allocation.pages = static_cast<std::byte*>(pages);
  allocation.mapped = mapped;
  allocation.size = size;
  allocation.is_pinned = is_pinned;
  return address;
}

void release(void* memory, bool is_pinned) {
  const std::lock_guard lock(mutex());
  const auto found = allocations.find(static_cast<std::byte*>(memory));
  require(found != allocations.end() && found->second.is_pinned == is_pinned,
          "memory is freed once, by the call that fits its kind");
  // Work that is still queued for it then crashes.
  mprotect(found->second.pages, found->second.mapped, PROT_NONE);
  madvise(found->second.pages, found->second.mapped, MADV_DONTNEED);
  allocations.erase(found);
}

Place place_of(const void* memory, std::size_t size) {
  const std::lock_guard lock(mutex());
  const auto* start = static_cast<const std::byte*>(memory);
  auto found = allocations.upper_bound(start);
  if (found == allocations.begin()) return Place::pageable;
  const auto& [address, allocation] = *--found;
  if (start >= allocation.pages + allocation.mapped) return Place::pageable;
  require(start + size <= address + allocation.size, "a range must lie within its allocation");
  require(allocation.is_pinned || allocation.gpu == current(), "memory must be the current GPU's");
  return allocation.is_pinned ? Place::pinned : Place::device;
}

Access::Access() {
  mutex().lock();
  if (accesses++ == 0) protect_all(PROT_READ | PROT_WRITE);
}

Access::~Access() {
  if (--accesses == 0) protect_all(PROT_NONE);
  mutex().unlock();
}

SIMULATED CUresult cuMemAlloc(CUdeviceptr* memory, std::size_t size) {
  INFERRY_DRIVER_CALL(true);
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  *memory = reinterpret_cast<CUdeviceptr>(allocate(size));
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuMemAllocHost(void** memory, std::size_t size) {
  INFERRY_DRIVER_CALL(true);
  *memory = allocate(size, true);
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuMemFree(CUdeviceptr memory) {
  return free_memory(__func__, reinterpret_cast<void*>(memory), false);
}
SIMULATED CUresult cuMemFreeHost(void* memory) { return free_memory(__func__, memory, true); }

SIMULATED CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream stream) {
  INFERRY_DRIVER_CALL(true);
  auto* target = reinterpret_cast<char*>(to);
  const auto* source = reinterpret_cast<const char*>(from);
  const Place target_place = place_of(target, size);
  const Place source_place = place_of(source, size);
  require(target_place == Place::device || source_place == Place::device, "a copy has an end on the GPU");
  // Ordinary memory is done with when the call returns, which makes the host wait.
  const bool waits = target_place == Place::pageable || source_place == Place::pageable;
  if (waits && !finish(stream)) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  const char* way = target_place != Place::device   ? "download"
                    : source_place != Place::device ? "upload"
                                                    : "move";
  note(fmt::format("{} {} bytes on stream {}{}", way, size, number_of(stream), waits ? ", waiting" : ""));
  enqueue(stream, [=] { std::memcpy(target, source, size); });
  if (waits) finish(stream);
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t size) {
  INFERRY_DRIVER_CALL(true);
  return copy_now(to, reinterpret_cast<const void*>(from), size, false);
}

SIMULATED CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t size) {
  INFERRY_DRIVER_CALL(true);
  return copy_now(reinterpret_cast<void*>(to), from, size, true);
}

SIMULATED CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t size, CUstream stream) {
  INFERRY_DRIVER_CALL(true);
  auto* target = reinterpret_cast<void*>(to);
  require(place_of(target, size) == Place::device, "only the GPU's memory is set");
  enqueue(stream, [=] { std::memset(target, value, size); });
  return CUDA_SUCCESS;
}

}  // namespace inferry::simulator::gpu
