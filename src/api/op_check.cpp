#include "inferry/op_check.h"

#include <cmath>
#include <random>

#include "api/cuda_device.h"
#include "core/data/tensor.h"
#include "core/error.h"
#include "core/ops/plain_op_runtime.h"
#include "graph/ops/kernel.h"
#include "graph/ops/rewrite.h"
#include "inferry/devices.h"
#include "inferry/session.h"
#include "io/plugins/plugin_host.h"
#include "runtime/registry.h"

namespace inferry {
namespace {

using Tensors = std::vector<Tensor>;

constexpr double op_tolerance = 1e-4;

/// One from before Clip took its bounds as inputs, a common one, and one with DeformConv.
constexpr std::array<std::int64_t, 3> opsets{9, 13, 19};

Tensors seeded_inputs(const std::vector<Shape>& shapes) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> spread(-4, 4);  // Past both knees of the usual activations.
  Tensors inputs;
  for (const Shape& shape : shapes) {
    for (float& value : inputs.emplace_back(Tensor::allocate({.shape = shape})).values<float>())
      value = spread(random);
  }
  return inputs;
}

void compare(const Tensors& reference, const Tensors& found, OpComparison& comparison) {
  for (std::size_t i = 0; i < reference.size(); ++i) {
    if (found[i].shape != reference[i].shape)
      fail("output {} is {}, not {}", i, format_shape(found[i].shape), format_shape(reference[i].shape));
    const std::vector<float> expected = reference[i].to_floats();
    const std::vector<float> values = found[i].to_floats();
    double scale = 1;
    for (const float value : expected)
      scale = std::isfinite(value) ? std::max<double>(scale, std::abs(value)) : scale;
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (values[at] == expected[at] || (std::isnan(values[at]) && std::isnan(expected[at]))) continue;
      const double difference = std::abs(values[at] - expected[at]) / scale;
      comparison.difference = std::isnan(difference) ? INFINITY : std::max(comparison.difference, difference);
    }
  }
  comparison.agrees = comparison.difference <= op_tolerance;
}

Tensors run_model(const graph::Graph& graph, const ModelOptions& options, const Tensors& inputs) {
  const std::string bytes = graph.serialize();
  Session session(Model(ModelBytes{std::as_bytes(std::span(bytes))}, options));
  copy_values(inputs[0], session.inputs()[0]);
  session.execute();
  Tensors outputs;
  for (const Tensor& output : session.outputs()) outputs.push_back(output.clone());
  return outputs;
}

bool runs_anywhere(const graph::Graph& graph, ModelOptions options, const Tensors& inputs) try {
  options.runtimes.clear();
  options.strict = false;
  return !run_model(graph, options, inputs).empty();
} catch (const Error&) {
  return false;
}

Tensors run_cuda(CudaDevice& gpu, const graph::OpNode& node, const graph::NodeKernel& kernel,
                 const Tensors& reference) {
  Tensors outputs;
  for (const Tensor& output : reference) outputs.push_back(Tensor::allocate(output));
  std::vector<inferry_tensor> in = to_c<Tensor>(node.inputs);
  std::vector<inferry_tensor> out = to_c<Tensor>(outputs);
  for (auto* tensors : {&in, &out}) {
    for (inferry_tensor& tensor : *tensors) tensor.data = gpu.allocate(tensor.size, tensor.data);
  }
  kernel.run_on_gpu({in, out, gpu.allocate(kernel.gpu_workspace({in, out}), nullptr)});
  for (std::size_t i = 0; i < outputs.size(); ++i) gpu.download(outputs[i].data, out[i].data, out[i].size);
  return outputs;
}

}  // namespace

std::vector<OpComparison> check_op(const std::string& op, const std::vector<Shape>& inputs,
                                   const Attributes& attributes, const ModelOptions& options) {
  const graph::OpRegistry registry(
      options.ops, Plugin::load_all(options.plugins, runtime::without_runtime_settings(options.settings)));
  const inferry_op& table = registry.require(op, "the check");
  if (inputs.size() < table.min_inputs)
    fail_usage("{} takes at least {} inputs and weights; give the shape of each with --input", op,
               table.min_inputs);
  const auto node = std::make_shared<graph::OpNode>(table, op, attributes, inputs.size(), table.outputs);
  node->inputs = seeded_inputs(inputs);
  const graph::NodeKernel kernel(node);
  PlainOpRuntime reference(DataType::float32);
  kernel.run(to_c<Tensor>(node->inputs), reference);

  std::vector<OpComparison> comparisons;
  const auto attempt = [&](std::string what, const std::function<Tensors()>& compute) {
    OpComparison& comparison = comparisons.emplace_back(OpComparison{std::move(what), true});
    try {
      compare(reference.outputs, compute(), comparison);
    } catch (const Error& error) {
      comparison.problem = error.what();
    }
  };

  std::vector<std::string> chosen = options.runtimes;
  for (const RuntimeStatus& runtime : options.runtimes.empty() ? runtimes() : std::vector<RuntimeStatus>{}) {
    if (runtime.usable && runtime::is_automatic_for(runtime.name, runtime::Format::onnx))
      chosen.push_back(runtime.name);
  }
  for (const std::string& runtime : chosen) {
    ModelOptions strict = options;
    strict.runtimes = {runtime};
    strict.strict = true;
    strict.op_forms = {{"", OpForm::kernel}};
    attempt(runtime + " kernel", [&] {
      return run_model(graph::single_node_graph(table, node->inputs, attributes, opsets[1]), strict,
                       node->inputs);
    });
    for (const std::int64_t opset : opsets) {
      graph::Graph graph = graph::single_node_graph(table, node->inputs, attributes, opset);
      const std::string what = fmt::format("{} lowering, opset {}", runtime, opset);
      if (graph::bind_ops(graph, registry, [](const inferry_op&) { return true; })[0].lowered) {
        Tensors outputs;
        attempt(what, [&] { return outputs = run_model(graph, strict, node->inputs); });
        // One that has only some of ONNX's ops runs the kernel instead. What none runs is the op's fault.
        if (outputs.empty() && runtime::facts_of(runtime::runtime_of(runtime)).is_partial &&
            runs_anywhere(graph, strict, node->inputs))
          comparisons.back().ran = false;
      } else {
        comparisons.push_back({.what = what, .problem = "the op has none"});
      }
    }
  }

  try {
    if (!kernel.runs_on_gpu(INFERRY_FLOAT32)) fail("the op has none for float32");
    CudaDevice gpu;
    attempt("CUDA kernel", [&] { return run_cuda(gpu, *node, kernel, reference.outputs); });
  } catch (const Error& error) {
    comparisons.push_back({.what = "CUDA kernel", .problem = error.what()});
  }
  return comparisons;
}

}  // namespace inferry
