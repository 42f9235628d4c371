// Runs a graph with its inner tensors as outputs, a few at a time, so that memory stays small.
#pragma once

#include "inferry/verify.h"
#include "verify/runner.h"

namespace inferry::verification {

/// Over the tensors that both graphs have under one name. Throws unless both are graphs and share some.
LayerComparison compare_layers(Runner& reference, Runner& target, const Sample& sample);

struct Overflow {
  std::string layer{};
  float value = 0;
};

/// The first layer whose values float16 cannot hold. Empty if there is none, or no graph to look into.
std::optional<Overflow> find_overflow(Runner& runner, const Sample& sample);

/// Whether anything says that it computes in float16, or leaves that possible.
bool may_use_float16(Runner& runner);

}  // namespace inferry::verification
