#pragma once

#include <condition_variable>
#include <mutex>

namespace inferry {

/// Keeps threads of different kinds within one budget of cores. They take turns in the order that they ask.
class CpuGate {
 public:
  explicit CpuGate(int cores) : free_(cores) {}

  class Turn {
   public:
    /// Waits until the cores are free. Without a gate it does nothing.
    Turn(CpuGate* gate, int cores) : gate_(gate), cores_(cores) {
      if (gate_ == nullptr) return;
      std::unique_lock lock(gate_->mutex_);
      const unsigned ticket = gate_->next_ticket_++;
      gate_->changed_.wait(lock, [&] { return gate_->serving_ == ticket && gate_->free_ >= cores_; });
      ++gate_->serving_;
      gate_->free_ -= cores_;
      gate_->changed_.notify_all();
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      if (gate_ == nullptr) return;
      const std::lock_guard lock(gate_->mutex_);
      gate_->free_ += cores_;
      gate_->changed_.notify_all();
    }

   private:
    CpuGate* gate_;
    int cores_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int free_;
  unsigned next_ticket_ = 0;
  unsigned serving_ = 0;
};

}  // namespace inferry
