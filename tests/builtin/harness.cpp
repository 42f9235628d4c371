#include "builtin/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "builtin/ops/compile.h"
#include "builtin/program/runner.h"
#include "core/data/tensor.h"

namespace inferry::builtin::test {
namespace {

enum class Guard { behind, before, none };

/// It is filled with NaNs, so that whatever is read before it is written shows.
std::shared_ptr<std::byte> guarded(Index bytes, Guard guard) {
  const Index page = sysconf(_SC_PAGESIZE);
  const Index inner = round_up(bytes, page);
  auto* start =
      static_cast<std::byte*>(mmap(nullptr, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start + page, inner, PROT_READ | PROT_WRITE);
  std::memset(start + page, 0xFF, inner);
  return {start + page + (guard == Guard::behind ? inner - bytes : 0),
          [=](std::byte*) { munmap(start, inner + 2 * page); }};
}

Tensor guarded_tensor(const Shape& shape, Guard guard) {
  const Index bytes = product_of(shape) * 4;
  const std::shared_ptr<std::byte> memory = guarded(bytes, guard);
  Tensor tensor = Tensor::wrap(memory.get(), bytes, DataType::float32, shape);
  tensor.owner = memory;
  return tensor;
}

std::vector<std::vector<float>> run(const Program& program, const std::vector<Array>& arrays, Guard guard) {
  std::vector<Tensor> inputs;
  for (const Array& array : arrays) {
    Tensor& input = inputs.emplace_back(guarded_tensor(array.shape, guard));
    // Behind, it lies as the program wants, and is read in place.
    for (std::size_t axis = 0; guard == Guard::behind && axis < array.shape.size(); ++axis)
      input.strides[axis] = 4 * program.inputs()[inputs.size() - 1].strides[axis];
    fill(input, array.values);
  }
  Runner runner(guard == Guard::none ? 3 : 1, false);
  runner.take_inputs(program, inputs);
  std::vector<std::shared_ptr<std::byte>> buffers;
  for (std::size_t i = 0; guard != Guard::none && i < program.places().size(); ++i) {
    if (const Index size = program.places()[i].size)
      runner.buffers()[i] = buffers.emplace_back(guarded(size, guard)).get();
  }
  const Index scratch_bytes = program.scratch_floats() * 4;
  const std::shared_ptr<std::byte> scratch = guarded(scratch_bytes, guard);
  Threads one(1, false);
  for (const Step& step : program.steps()) {
    const Index unused = guard == Guard::behind ? program.scratch_floats() - round_up(step.scratch, 2) : 0;
    guard == Guard::none
        ? runner.run(program, step)
        : program.run(step, runner.buffers(), reinterpret_cast<float*>(scratch.get()) + unused, one);
  }
  std::vector<std::vector<float>> outputs;
  for (const View& view : program.outputs()) {
    const Tensor output = guarded_tensor(view.shape, guard);
    runner.give_output(program, outputs.size(), output);
    outputs.push_back(output.to_floats());
  }
  return outputs;
}

void compare(const std::vector<float>& actual, const Array& expected, double tolerance) {
  double largest = 1;
  for (const double value : expected.values)
    largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double wanted = expected.values[i];
    if (std::abs(actual[i] - wanted) <= tolerance * largest || actual[i] == static_cast<float>(wanted) ||
        (std::isnan(actual[i]) && std::isnan(wanted)))
      continue;
    FAIL() << "element " << i << " of " << format_shape(expected.shape) << " is " << actual[i] << ", not "
           << wanted;
  }
}

}  // namespace

std::string Graph::input(const Array& array) {
  inputs.push_back(array);
  return model.inputs
      .emplace_back(TensorInfo{fmt::format("input{}", inputs.size()), DataType::float32, array.shape})
      .name;
}

std::string Graph::constant(const Array& array, DataType type) {
  std::string name = fmt::format("constant{}", model.constants.size());
  model.constants[name] = {type, {{make_constant(type, array.shape, array.values)}}};
  return name;
}

std::string Graph::node(const std::string& op, std::vector<std::string> names,
                        std::map<std::string, Attribute> attributes, int outputs) {
  std::string name = fmt::format("node{}", model.nodes.size());
  model.nodes.push_back({op, name, std::move(names), {name}, std::move(attributes)});
  for (int i = 1; i < outputs; ++i) model.nodes.back().outputs.push_back(fmt::format("{}:{}", name, i));
  return name;
}

std::string Graph::shuffled_input(const Array& array, Random& random) {
  const Axes axes = random.permutation(array.shape.size());
  Axes back(axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) back[axes[i]] = i;
  return node("Transpose", {input(reference::transposition(array, axes))}, {{"perm", numbers(back)}});
}

Program Engine::program_of(const Graph& graph, const std::vector<std::string>& outputs, bool bfloat16) {
  Model model = graph.model;
  for (const std::string& name : outputs) model.outputs.push_back({name});
  std::vector<Shape> shapes;
  for (const Array& input : graph.inputs) shapes.push_back(input.shape);
  check_supported(model);
  return compile(model, model.constants, shapes, {}, {kernels(), bfloat16, 3});
}

std::vector<std::string> Engine::methods_of(const Program& program) {
  std::vector<std::string> methods;
  for (const Step& step : program.steps()) methods.push_back(step.method);
  return methods;
}

void Engine::expect(const Program& program, const std::vector<Array>& inputs,
                    const std::vector<Array>& expected, double tolerance) {
  for (const Guard guard : {Guard::behind, Guard::before, Guard::none}) {
    const std::vector<std::vector<float>> outputs = run(program, inputs, guard);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      ASSERT_EQ(program.outputs()[i].shape, expected[i].shape);
      compare(outputs[i], expected[i], tolerance);
    }
  }
}

void Engine::for_seeds(unsigned count, const std::function<void(Random&)>& body) {
  for (unsigned seed = 0; seed < count && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Random random(seed);
    body(random);
  }
}

INSTANTIATE_TEST_SUITE_P(On, Engine, testing::Range(std::size_t{0}, available_kernels().size()),
                         [](const auto& test) { return available_kernels()[test.param].name; });
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Engine);

}  // namespace inferry::builtin::test
