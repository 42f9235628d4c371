#include "server/large_buffers.h"

#include <sys/mman.h>

#include <algorithm>

namespace inferry::server {
namespace {

constexpr std::size_t least_large = std::size_t{512} << 10U;

}  // namespace

void make_room(std::string& bytes, std::size_t size) {
  // From this size on, malloc grows no arena. Only the pages that are written take memory.
  constexpr std::size_t always_mapped = std::size_t{32} << 20U;
  if (size > bytes.capacity()) bytes.reserve(size < least_large ? size : std::max(size, always_mapped));
}

Tensor tensor_for_request(const TensorInfo& info) {
  const std::size_t size = Tensor{info}.byte_size();
  if (size < least_large) return Tensor::allocate(info);
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  std::shared_ptr<void> owner(pages, [size](void* mapped) { munmap(mapped, size); });
  Tensor tensor = Tensor::wrap(pages, size, info.type, info.shape);
  tensor.owner = std::move(owner);
  return tensor;
}

}  // namespace inferry::server
