#pragma once

#include <tuple>

#include "kernels/preprocess.h"
#include "predict/runner.h"

namespace inferry::predict {

/// Brings pictures and tensors into a runtime's inputs, by the device or else by the processor. A device is
/// trusted with a kind of picture only once it has made of one what the processor makes.
class InputWriter {
 public:
  explicit InputWriter(RunnerContext& context) : context_(context) {}

  /// Fills the first of the `slots` of one input, and adds to each job's `Timing::copied_bytes`.
  void fill(runtime::Execution& execution, const Plan& plan, std::size_t index, std::span<const Item> batch,
            std::size_t slots);

 private:
  struct Trust {
    bool is_refused = false;
    std::int64_t pictures_until_check = 0;
  };
  enum class Offer { taken, declined, failed };

  /// One item of an input's batch.
  struct Place {
    runtime::Execution& execution;
    std::size_t input;
    std::size_t slot;
    Tensor memory;
  };

  Trust& trust_for(const Place& place, const Frame& picture, const Item& item);
  Offer offer_to_device(const Place& place, const Item& item);
  void write_on_host(const Place& place, const Plan& plan, const Item& item);

  RunnerContext& context_;
  kernels::Preprocessor preprocessor_;
  std::map<std::tuple<const runtime::Executable*, std::array<int, 10>>, Trust> trust_;
};

}  // namespace inferry::predict
