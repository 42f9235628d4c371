#pragma once

#include <functional>
#include <string>

#include "builtin/program/threads.h"
#include "builtin/program/view.h"

namespace inferry::builtin {

class Epilogue;

/// What one thread needs for an item of a step.
struct Work {
  const Kernels& kernels;
  std::span<std::byte* const> buffers;  ///< By their numbers.
  float* scratch;                       ///< The thread's own.
  Threads& threads;                     ///< For a step of one item that shares out its work itself.

  template <class T = float>
  T* at(const View& view) const {
    if (view.is_constant()) return static_cast<T*>(view.data());
    const auto size = static_cast<Index>(size_of(view.buffer->type));
    return reinterpret_cast<T*>(buffers[view.buffer->number] + view.offset * size);
  }
};

/// A layer, as items that may run in any order and at once. It holds no state, so workers share it.
struct Step {
  std::string name{};
  std::string method{};
  std::vector<View> reads{};
  std::vector<View> writes{};
  std::shared_ptr<Epilogue> epilogue{};  ///< If set, the results are written through it.
  Index items = 1;
  Index scratch = 0;  ///< Floats.
  std::function<void(const Work&, Index item)> run{};

  double multiplications = 0;  ///< Of words, as its matrix products really do them.
  double direct_multiplications = 0;
};

}  // namespace inferry::builtin
