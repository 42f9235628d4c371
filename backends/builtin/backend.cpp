// inferry's own engine for vision models on the CPU. docs/architecture.md says how it works.
// - The matrix kernel reads its rows through pointers, so taps, padding, Concat, Split and upsampling need no
//   copy.
// - Elementwise ops join the step before them, whatever they are, so no list of patterns is needed.
// - An attribute that the engine never read refuses the graph, since it might have changed the result.
#include "runtime/backend.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

#include "builtin/ops/compile.h"
#include "builtin/program/runner.h"
#include "core/data/tensor.h"
#include "support/options.h"

namespace inferry::builtin {
namespace {

/// The graph, and its programs for the shapes that were last used.
class Executable : public runtime::Executable {
 public:
  Executable(const runtime::CompileRequest& request, const Kernels& kernels)
      : model_(read_model(request.bytes)),
        custom_(request.kernels),
        empty_(kernels, request.precision == Precision::bfloat16, request.concurrency.threads),
        spins_(request.profile != Profile::power_saving) {
    check_supported(model_);
    takes_channels_last = true;
    outputs = model_.outputs;
    std::vector<Shape> shapes;
    for (const TensorInfo& input : model_.inputs) shapes.push_back(input.shape);
    if (!std::ranges::all_of(shapes, is_static)) return;
    // No other program will be made, so only the packed weights are kept.
    auto program =
        std::make_shared<Program>(compile(model_, std::move(model_.constants), shapes, custom_, empty_));
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].shape = program->outputs()[i].shape;
    programs_.emplace_back(shapes, std::move(program));
    model_ = {};
  }

  std::unique_ptr<runtime::Context> create_context() override;

  std::shared_ptr<const Program> program_for(const std::vector<Shape>& shapes) {
    constexpr std::size_t most_programs = 32;
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(programs_, shapes, &Entry::first);
    if (found != programs_.end()) {
      programs_.splice(programs_.begin(), programs_, found);
    } else {
      require(shapes.size() == model_.inputs.size(), "it was compiled for other shapes");
      programs_.emplace_front(
          shapes, std::make_shared<Program>(compile(model_, model_.constants, shapes, custom_, empty_)));
      if (programs_.size() > most_programs) programs_.pop_back();
    }
    return programs_.front().second;
  }

 private:
  using Entry = std::pair<std::vector<Shape>, std::shared_ptr<const Program>>;

  Model model_;
  OpKernels custom_;
  Builder empty_;
  bool spins_;
  std::mutex mutex_;
  std::list<Entry> programs_;
};

class Context : public runtime::Context {
 public:
  Context(Executable& executable, int threads, bool spins)
      : executable_(executable),
        runner_(threads, spins),
        inputs_(executable.inputs.size()),
        shapes_(inputs_.size()),
        outputs_(executable.outputs.size()),
        is_bound_(outputs_.size()) {}

  void bind_input(std::size_t index, const Tensor& tensor) override {
    inputs_[index] = tensor;
    if (std::exchange(shapes_[index], tensor.shape) != tensor.shape) program_.reset();
  }

  void bind_output(std::size_t index, const Tensor& tensor) override {
    outputs_[index] = tensor;
    is_bound_[index] = true;
  }

  void execute() override {
    if (!program_) program_ = executable_.program_for(shapes_);
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const Shape& shape = program_->outputs()[i].shape;
      if (outputs_[i].data != nullptr && outputs_[i].shape == shape) continue;
      require(!is_bound_[i] || outputs_[i].shape == shape, "output {} is {}, but it is bound as {}", i,
              format_shape(shape), format_shape(outputs_[i].shape));
      outputs_[i] = Tensor::allocate({.type = executable_.outputs[i].type, .shape = shape});
    }
    runner_.take_inputs(*program_, inputs_);
    for (const Step& step : program_->steps()) runner_.run(*program_, step);
    for (std::size_t i = 0; i < outputs_.size(); ++i) runner_.give_output(*program_, i, outputs_[i]);
  }

  void view_output(std::size_t index, Tensor& tensor) override {
    tensor.shape = outputs_[index].shape;
    tensor.data = outputs_[index].data;
  }

 private:
  Executable& executable_;
  Runner runner_;
  std::vector<Tensor> inputs_;
  std::vector<Shape> shapes_;
  std::vector<Tensor> outputs_;
  std::vector<bool> is_bound_;
  std::shared_ptr<const Program> program_;
};

std::unique_ptr<runtime::Context> Executable::create_context() {
  return std::make_unique<Context>(*this, empty_.threads, spins_);
}

class Backend : public runtime::Backend {
 public:
  explicit Backend(const runtime::Host& /*host*/) {}

  /// Of what it saves, so that an engine file outlives a release.
  std::string version() const override { return "1.0"; }

  /// A lowering may have ops that the engine lacks, and a kernel always runs.
  runtime::Capabilities capabilities(const std::string& /*device*/) const override {
    const bool has_bfloat16 = !available_kernels().empty() && available_kernels()[0].has(Factors::bfloat16);
    return {.prefers_lowering = false,
            .run_time_settings = {"instructions"},
            .lower_precision = has_bfloat16 ? std::optional(Precision::bfloat16) : std::nullopt};
  }

  std::vector<std::string> device_names() const override { return {"cpu"}; }

  DeviceStatus device(const std::string& name) const override {
    if (name != "cpu") return no_such_device(name);
    if (available_kernels().empty())
      return {.name = name, .problem = "it needs a processor with AVX2 or NEON"};
    const Kernels& best = available_kernels()[0];
    return {.name = name,
            .description = fmt::format("{}{}{}", best.name, best.has(Factors::bfloat16) ? ", bfloat16" : "",
                                       best.has(Factors::int8) ? ", 8-bit dot products" : ""),
            .usable = true};
  }

  std::unique_ptr<runtime::Executable> compile(const runtime::CompileRequest& request) override {
    const Kernels& kernels = kernels_for(request);
    auto executable = std::make_unique<Executable>(request, kernels);
    if (request.precision == Precision::float16 ||
        (request.precision == Precision::bfloat16 && !kernels.has(Factors::bfloat16)))
      request.warn("the cpu lacks the precision that was asked for, and computes in float32");
    // Packed weights are larger than the model, take as long to read as to make, and fit one processor only.
    if (request.save_to != nullptr) *request.save_to = request.bytes;
    return executable;
  }

 private:
  static const Kernels& kernels_for(const runtime::CompileRequest& request) {
    std::vector<std::string> names;
    for (const Kernels& kernels : available_kernels()) names.push_back(lower(kernels.name));
    const backends::Options options("builtin", request.settings, {"instructions"});
    const std::string wanted = options.word("instructions", names).value_or(names.at(0));
    return available_kernels().at(std::ranges::find(names, wanted) - names.begin());
  }
};

}  // namespace
}  // namespace inferry::builtin

INFERRY_BACKEND(builtin)
