// Executes a model on two inputs, alone and mixed in batches, and compares what it gives.
#pragma once

#include <array>

#include "predict/plan/batch_trust.h"

namespace inferry::predict {

class BatchTrial {
 public:
  /// One of its two inputs is a dark noise in the shapes of `like`. Throws if the model fails on that.
  BatchTrial(const BatchMeans& means, const Item& like);
  BatchTrial(const BatchTrial&) = delete;
  BatchTrial& operator=(const BatchTrial&) = delete;
  ~BatchTrial() = default;

  /// Makes the item the other input, and tells whether the results differ enough to show a fault. Those of a
  /// detector with its own NMS do not, until it finds something.
  bool contrasts_with(const Item& item);
  bool contrasts_with_noise();

  /// Whether the first `count` slots of a batch each give their input's own results.
  bool holds(std::int64_t count);

 private:
  using Outputs = std::vector<Tensor>;
  struct Sample {
    Job job{};
    Item item{&job};
    Outputs alone{};
  };

  void take(Sample& sample, const Item& item);
  void run_alone(Sample& sample);
  bool contrasts();
  std::span<const Tensor> execute(std::span<const Item> batch);
  Outputs share_of(std::span<const Tensor> all, Slot slot) const;

  const BatchMeans& means_;
  const Plan& plan_;
  const Intervention none_{};  // With one, a device leaves no candidate out.
  std::array<Sample, 2> samples_;
};

}  // namespace inferry::predict
