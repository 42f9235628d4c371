#include "builtin/program/memory.h"

#include <sys/mman.h>

#include <map>
#include <mutex>

#include "core/data/tensor.h"
#include "core/digest.h"

namespace inferry::builtin {

std::shared_ptr<float> allocate_floats(Index count) {
  constexpr std::size_t huge_page = 2U << 20U;
  const std::size_t bytes = count * sizeof(float);
  if (bytes < huge_page / 16) {
    const Tensor memory = Tensor::allocate({.shape = {count}});
    return {memory.owner, static_cast<float*>(memory.data)};
  }
  std::size_t space = bytes + (bytes < huge_page ? 0 : huge_page);
  void* start = mmap(nullptr, space, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(start != MAP_FAILED, "there is not enough memory for {} MB more", bytes >> 20U);
  const std::shared_ptr<void> owner(start, [space](void* mapped) { munmap(mapped, space); });
  if (bytes >= huge_page) {
    std::align(huge_page, bytes, start, space);
    madvise(start, bytes, MADV_HUGEPAGE);  // A layer walks through more small pages than the TLB holds.
  }
  return {owner, static_cast<float*>(start)};
}

std::shared_ptr<const float> packed(const View& weights, const std::string& form, Index count,
                                    const std::function<void(float*)>& pack) {
  const Buffer& buffer = *weights.buffer;
  const std::string_view bytes(static_cast<const char*>(buffer.constant.get()),
                               buffer.elements * sizeof(float));
  const std::string key = fmt::format("{} {} {} {} {}", digest_of(bytes), weights.offset,
                                      format_shape(weights.shape), fmt::join(weights.strides, ","), form);
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<const float>> known;
  const std::lock_guard lock(mutex);
  if (std::shared_ptr<const float> found = known[key].lock()) return found;
  std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
  const std::shared_ptr<float> made = allocate_floats(count);
  pack(made.get());
  known[key] = made;
  return made;
}

}  // namespace inferry::builtin
