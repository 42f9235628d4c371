#pragma once

#include <atomic>
#include <memory>

namespace inferry::server {

/// The bytes that all bodies and replies may take together.
struct MemoryBudget {
  explicit MemoryBudget(std::size_t most) : limit(most) {}

  const std::size_t limit;
  std::atomic<std::size_t> used = 0;
};

/// One request's part of a budget. One thread uses it at a time.
class MemoryLease {
 public:
  explicit MemoryLease(std::shared_ptr<MemoryBudget> budget) : budget_(std::move(budget)) {}
  MemoryLease(const MemoryLease&) = delete;
  MemoryLease& operator=(const MemoryLease&) = delete;
  ~MemoryLease() { budget_->used -= bytes_; }

  /// False if there is no room. One who is alone gets any size, which could else never be had.
  [[nodiscard]] bool resize(std::size_t bytes) {
    std::size_t used = budget_->used;
    do {
      if (bytes > bytes_ && used > bytes_ && used - bytes_ + bytes > budget_->limit) return false;
    } while (!budget_->used.compare_exchange_weak(used, used - bytes_ + bytes));
    bytes_ = bytes;
    return true;
  }

 private:
  std::shared_ptr<MemoryBudget> budget_;
  std::size_t bytes_ = 0;
};

}  // namespace inferry::server
