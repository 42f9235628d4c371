#pragma once

#include "builtin/program/program.h"

namespace inferry::builtin {

/// One worker's memory and threads, and the way of tensors into and out of a program.
class Runner {
 public:
  Runner(int threads, bool spins) : threads_(threads, spins) {}

  /// Comes before a program's steps. An input of float32 that lies as the program wants is read in place.
  void take_inputs(const Program& program, std::span<const Tensor> inputs);
  void run(const Program& program, const Step& step) {
    program.run(step, buffers_, scratch_.data.get(), threads_);
  }

  /// Comes after them. The tensor has the output's shape.
  void give_output(const Program& program, std::size_t index, const Tensor& to);

  /// Where the buffers lie, by their numbers. A test moves them against guard pages.
  std::vector<std::byte*>& buffers() { return buffers_; }

 private:
  struct Memory {
    std::shared_ptr<float> data;
    Index floats = 0;

    void hold(Index count);
  };

  void convert(const Program& program, Function function, const View& from, void* in, const View& to,
               void* out);

  Threads threads_;
  Memory arena_;
  Memory scratch_;
  std::vector<Memory> converted_inputs_;
  std::vector<std::byte*> buffers_;
};

}  // namespace inferry::builtin
