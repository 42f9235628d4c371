#include "rknn_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

namespace inferry::simulator::rknn {

Memory::Memory(std::uint32_t size, std::int32_t offset)
    : cache_(size + offset, std::byte{0x5A}), as_loaded_(cache_) {
  described = {cache_.data(), 0, memfd_create("npu", MFD_CLOEXEC), offset, size, 1, nullptr};
  require(ftruncate(described.fd, std::ssize(cache_)) == 0, "the simulator needs memory");
  device_ = static_cast<std::byte*>(
      mmap(nullptr, cache_.size(), PROT_READ | PROT_WRITE, MAP_SHARED, described.fd, 0));
  std::memcpy(device_, cache_.data(), cache_.size());
}

Memory::~Memory() {
  munmap(device_, cache_.size());
  close(described.fd);
}

void Memory::flush() {
  constexpr std::size_t line = 64;
  for (std::size_t at = 0; at < cache_.size(); at += line) {
    const std::size_t length = std::min(line, cache_.size() - at);
    if (std::memcmp(&cache_[at], &as_loaded_[at], length) != 0)
      std::memcpy(device_ + at, &cache_[at], length);
  }
  as_loaded_ = cache_;
}

void Memory::invalidate() {
  std::memcpy(cache_.data(), device_, cache_.size());
  as_loaded_ = cache_;
}

}  // namespace inferry::simulator::rknn
