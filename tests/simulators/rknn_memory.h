#pragma once

#include "simulator.h"

struct rknn_tensor_mem {
  void* virt_addr;
  std::uint64_t phys_addr;
  std::int32_t fd, offset;
  std::uint32_t size, flags;
  void* priv_data;
};

namespace inferry::simulator::rknn {

/// A dma-buf, which devices see, behind the processor's cache, which `described.virt_addr` is.
class Memory : public Counted {
 public:
  /// With an `offset`, data does not start where its mapping does.
  Memory(std::uint32_t size, std::int32_t offset);
  ~Memory() override;

  std::byte* cached() { return &cache_[described.offset]; }
  std::byte* on_device() const { return device_ + described.offset; }

  /// Writes back each whole line that the processor has changed.
  void flush();
  void invalidate();

  rknn_tensor_mem described{};

 private:
  std::vector<std::byte> cache_;
  std::vector<std::byte> as_loaded_;
  std::byte* device_;
};

}  // namespace inferry::simulator::rknn
