#pragma once

#include "kernels/preprocess.h"
#include "predict/runner.h"

namespace inferry::predict {

/// Brings pictures and tensors into a runtime's inputs, by the device or else by the processor.
class InputWriter {
 public:
  explicit InputWriter(RunnerContext& context) : context_(context) {}

  /// Fills the first of the `slots` of one input.
  void fill(runtime::Execution& execution, const Plan& plan, std::size_t index, std::span<const Item> batch,
            std::size_t slots);

 private:
  RunnerContext& context_;
  kernels::Preprocessor preprocessor_;
};

}  // namespace inferry::predict
