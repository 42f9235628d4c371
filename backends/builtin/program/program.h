#pragma once

#include "builtin/program/step.h"

namespace inferry::builtin {

/// A graph for one set of input shapes: its steps, and where their buffers lie. Workers share it.
class Program {
 public:
  /// Drops what no output needs, and plans the memory. `buffers` is how many have numbers.
  Program(const Kernels& kernels, std::vector<Step> steps, std::vector<View> inputs,
          std::vector<View> outputs, std::size_t buffers);

  const Kernels& kernels() const { return kernels_; }
  const std::vector<Step>& steps() const { return steps_; }

  /// All are float32 but for constants. A context may put an input's buffer anywhere, since none is written.
  const std::vector<View>& inputs() const { return inputs_; }
  const std::vector<View>& outputs() const { return outputs_; }

  /// Where a buffer lies in the arena, in bytes.
  struct Place {
    Index offset = 0;
    Index size = 0;  ///< 0 for an input, and for what is never stored.
  };
  const std::vector<Place>& places() const { return places_; }
  Index arena_bytes() const { return arena_bytes_; }
  Index scratch_floats() const { return scratch_floats_; }  ///< For each thread.

  /// `scratch` has room for all threads.
  void run(const Step& step, std::span<std::byte* const> buffers, float* scratch, Threads& threads) const;

 private:
  void drop_unneeded();
  void plan_memory();

  const Kernels& kernels_;
  std::vector<Step> steps_;
  std::vector<View> inputs_;
  std::vector<View> outputs_;
  std::vector<Place> places_;
  Index arena_bytes_ = 0;
  Index scratch_floats_ = 0;
};

}  // namespace inferry::builtin
