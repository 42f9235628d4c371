#include "builtin/program/threads.h"

#include <chrono>

namespace inferry::builtin {

Threads::Threads(int count, bool spins) : shares_(std::max(count, 1)), spins_(spins) {}

Threads::~Threads() {
  is_ending_ = true;
  ++round_;
  round_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Threads::serve(int thread) {
  for (unsigned seen = 0;;) {
    const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(spins_ ? 200 : 0);
    while (round_ == seen && std::chrono::steady_clock::now() < until) std::this_thread::yield();
    round_.wait(seen);
    seen = round_;
    if (is_ending_) return;
    ++working_;
    if (is_open_) work(thread);
    --working_;
  }
}

void Threads::work(int thread) {
  for (int i = 0; i < count(); ++i) {
    Share& share = shares_[(thread + i) % count()];
    for (Index item = share.next++; item < share.end; item = share.next++) (*body_)(item, thread);
  }
}

void Threads::for_each(Index items, const Body& body) {
  if (items <= 1 || count() == 1) {
    for (Index item = 0; item < items; ++item) body(item, 0);
    return;
  }
  while (std::ssize(threads_) + 1 < count())
    threads_.emplace_back(&Threads::serve, this, static_cast<int>(threads_.size()) + 1);
  for (int i = 0; i < count(); ++i) {
    shares_[i].next = items * i / count();
    shares_[i].end = items * (i + 1) / count();
  }
  body_ = &body;
  is_open_ = true;
  ++round_;
  round_.notify_all();
  work(0);
  is_open_ = false;
  while (working_ > 0) std::this_thread::yield();
}

}  // namespace inferry::builtin
