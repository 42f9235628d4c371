#pragma once

#include <atomic>
#include <functional>
#include <thread>
#include <vector>

#include "builtin/kernels/kernels.h"

namespace inferry::builtin {

/// The threads that work on one picture. The caller is the first of them, and never waits for another to
/// wake, so a busy machine only makes it do more itself.
class Threads {
 public:
  using Body = std::function<void(Index item, int thread)>;

  /// With `spins`, an idle thread stays awake for about as long as lies between two layers.
  Threads(int count, bool spins);
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads();

  int count() const { return static_cast<int>(shares_.size()); }

  /// `body` may throw only if there is one item.
  void for_each(Index items, const Body& body);

 private:
  /// Each thread begins with the same part of every layer, which is then in its own cache.
  struct alignas(64) Share {
    std::atomic<Index> next = 0;
    Index end = 0;
  };

  void serve(int thread);
  void work(int thread);

  std::vector<Share> shares_;
  bool spins_;
  const Body* body_ = nullptr;
  std::atomic<unsigned> round_ = 0;
  std::atomic<bool> is_open_ = false;
  std::atomic<int> working_ = 0;
  std::atomic<bool> is_ending_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace inferry::builtin
