// Times each layer of a model in the built-in engine, beside the most that the processor can multiply.
// Usage: layers MODEL.onnx [--bfloat16] [--threads N] [--instructions NAME] [--runs N]
#include <CLI/CLI.hpp>

#include <algorithm>
#include <chrono>

#include "builtin/ops/compile.h"
#include "builtin/program/runner.h"
#include "core/data/tensor.h"
#include "core/text.h"
#include "io/files.h"

namespace inferry::builtin {
namespace {

struct Request {
  std::string model;
  std::string instructions;
  bool bfloat16 = false;
  int threads = 1;
  int runs = 30;
};

template <class Body>
double seconds_of(Body&& body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void print_row(const Step& step, double seconds, double peak) {
  fmt::print("{:<46.46} {:<19} {:>8.3f} {:>8.0f}% {:>8.0f}%\n", step.name, step.method, seconds * 1e3,
             100 * step.multiplications / seconds / peak, 100 * step.direct_multiplications / seconds / peak);
}

void measure(const Request& request, const Kernels& kernels) {
  const Model model = read_model(read_file(request.model));
  check_supported(model);
  std::vector<Shape> shapes;
  std::vector<Tensor> inputs;
  for (const TensorInfo& input : model.inputs) {
    shapes.push_back(input.shape);
    inputs.push_back(Tensor::allocate(input));
    fill(inputs.back(), std::array{0.1, 0.7, 0.3, 0.9, 0.5, 0.2, 0.6});
  }
  const Program program =
      compile(model, model.constants, shapes, {}, {kernels, request.bfloat16, request.threads});
  Runner runner(request.threads, true);
  const std::vector<Step>& steps = program.steps();
  std::vector<std::vector<double>> times(steps.size());
  std::vector<double> peaks;
  for (int run = 0; run < request.runs; ++run) {
    constexpr Index rounds = 200'000;
    peaks.push_back(static_cast<double>(12 * rounds * kernels.lanes) /
                    seconds_of([&] { kernels.peak(rounds); }));
    runner.take_inputs(program, inputs);
    for (std::size_t i = 0; i < steps.size(); ++i)
      times[i].push_back(seconds_of([&] { runner.run(program, steps[i]); }));
  }

  const double peak = median(peaks) * request.threads;
  fmt::print("{}: {} has a peak of {:.0f} GFLOP/s on {} thread(s); the arena is {:.1f} MB\n",
             fs::path(request.model).stem().string(), kernels.name, peak * 2e-9, request.threads,
             1e-6 * static_cast<double>(program.arena_bytes()));
  fmt::print("{:<46} {:<19} {:>8} {:>9} {:>9}\n", "Layer", "Method", "ms", "Of peak", "As direct");
  std::map<std::string, std::pair<Step, double>> sums;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    print_row(steps[i], median(times[i]), peak);
    for (const std::string& method : {steps[i].method, std::string()}) {
      auto& [sum, seconds] = sums.try_emplace(method, Step{"All", method}, 0).first->second;
      sum.multiplications += steps[i].multiplications;
      sum.direct_multiplications += steps[i].direct_multiplications;
      seconds += median(times[i]);
    }
  }
  for (auto sum = sums.rbegin(); sum != sums.rend(); ++sum)
    print_row(sum->second.first, sum->second.second, peak);
}

}  // namespace
}  // namespace inferry::builtin

int main(int count, char** arguments) try {
  using namespace inferry::builtin;
  Request request;
  CLI::App app;
  app.add_option("model", request.model)->required();
  app.add_option("--instructions", request.instructions);
  app.add_option("--threads", request.threads)->check(CLI::PositiveNumber);
  app.add_option("--runs", request.runs)->check(CLI::PositiveNumber);
  app.add_flag("--bfloat16", request.bfloat16);
  CLI11_PARSE(app, count, arguments);
  const auto kernels = std::ranges::find_if(available_kernels(), [&](const Kernels& one) {
    return request.instructions.empty() || request.instructions == inferry::lower(one.name);
  });
  require(kernels != available_kernels().end(), "the processor lacks those instructions");
  measure(request, *kernels);
} catch (const std::exception& error) {
  std::fprintf(stderr, "layers: %s\n", error.what());
  return 1;
}
