// Runs small graphs on each instruction set, with every buffer against a page that may not be touched.
#pragma once

#include <gmock/gmock.h>

#include "builtin/ops/model.h"
#include "builtin/reference.h"

namespace inferry::builtin::test {

using Numbers = std::vector<double>;

template <class Range>
Attribute numbers(const Range& values) {
  return {Numbers(values.begin(), values.end())};
}
inline Attribute number(double value) { return {{value}}; }
inline Attribute text(std::string value) { return {{}, std::move(value)}; }

/// Its functions return the names of tensors.
class Graph {
 public:
  std::string input(const Array& array);
  std::string constant(const Array& array, DataType type = DataType::float32);
  std::string list(const Shape& values) {
    return constant({{std::ssize(values)}, numbers(values).numbers}, DataType::int64);
  }
  std::string node(const std::string& op, std::vector<std::string> names,
                   std::map<std::string, Attribute> attributes = {}, int outputs = 1);

  /// The same values, whose axes lie in memory in a random order.
  std::string shuffled_input(const Array& array, Random& random);

  Model model{.opset = 19};
  std::vector<Array> inputs;
};

class Engine : public testing::TestWithParam<std::size_t> {
 protected:
  static const Kernels& kernels() { return available_kernels()[GetParam()]; }

  static Program program_of(const Graph& graph, const std::vector<std::string>& outputs,
                            bool bfloat16 = false);
  static std::vector<std::string> methods_of(const Program& program);

  /// Once with guard pages behind the buffers, once before them, and once in the arena on three threads.
  static void expect(const Program& program, const std::vector<Array>& inputs,
                     const std::vector<Array>& expected, double tolerance = 1e-5);
  static void expect(const Graph& graph, const std::string& output, const Array& expected,
                     double tolerance = 1e-5) {
    expect(program_of(graph, {output}), graph.inputs, {expected}, tolerance);
  }

  /// Calls `body` with each of some seeds, until one fails.
  static void for_seeds(unsigned count, const std::function<void(Random&)>& body);
};

}  // namespace inferry::builtin::test
