// The runtimes that the conformance suite runs on, and what each cannot do by its nature.
#pragma once

#include <set>

#include "support/support.h"

namespace inferry::test {

enum class Ability {
  dynamic_shapes,
  shapes_from_values,
  new_shapes,     ///< Other than those that the model was converted for.
  inner_outputs,  ///< Likewise.
  graph_order,    ///< Outputs come in the graph's order.
  graph_types,    ///< Half precision and quantization are presented as the graph declares them.
  plain_bytes,    ///< 8-bit tensors that are not quantized.
  wide_integers,  ///< And booleans.
  float32,
};

/// Each backend that was built describes itself in backends/NAME/subject.inc.
struct Subject {
  std::string name;
  std::string runtime;  ///< As results name it.
  std::set<Ability> lacks{};
  std::string magic{};  ///< Of the format for a simulator of ours; empty for a runtime that takes ONNX.
  std::map<std::string, std::string> settings{};
  bool may_be_absent = false;
};

inline std::vector<Subject> subjects() {
  using enum Ability;
  return {
#include "conformance/subject.inc"
  };
}

inline void PrintTo(const Subject& subject, std::ostream* out) { *out << subject.name; }

}  // namespace inferry::test
