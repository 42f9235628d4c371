#include "inferry/device_check.h"

#include <cmath>
#include <future>
#include <random>

#include "api/frame_checks.h"
#include "core/data/tensor.h"
#include "core/error.h"
#include "core/text.h"
#include "graph/from_text.h"
#include "inferry/session.h"
#include "runtime/model_files/artifact.h"
#include "runtime/registry.h"

namespace inferry {
namespace {

using Values = std::vector<std::vector<float>>;

/// Of the greatest magnitude. It allows for half precision, and for one step of 8 bits.
constexpr float tolerance = 0.01F;

struct Example {
  const char* what;
  const char* graph;
  Values inputs;
  Values outputs;
  Recipe recipe{};
};

constexpr const char* two_by_two = R"(g (float[1,3] a, float[1,3] b) => (float[1,3] sum, float[1,3] product) {
  inner = Neg(a)  sum = Sub(b, inner)  product = Mul(a, b) })";

// Its two channels and two filters differ, so a wrong layout shows.
constexpr const char* convolution =
    R"(g (float[1,2,2,3] x) => (float[1,2,2,2] y) <float[2,2,1,2] w = {1, 2, 3, 4, -1, 0, 0, 1}> {
  z = Conv(x, w)  y = Relu(z) })";

constexpr const char* picture_graph = "g (float[1,3,96,128] x) => (float[1,3,96,128] y) { y = Relu(x) }";

std::vector<Example> examples() {
  return {{"several inputs and outputs", two_by_two, {{1, 2, 3}, {10, 20, 30}}, {{11, 22, 33}, {10, 40, 90}}},
          {"a convolution",
           convolution,
           {{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}},
           {{58, 68, 88, 98, 7, 7, 7, 7}}},
          {"an inner layer as the output",
           two_by_two,
           {{1, 2, 3}, {4, 5, 6}},
           {{-1, -2, -3}, {4, 10, 18}},
           {.outputs = {"layer_inner", "product"}}},
          {"a changed shape",
           "g (float[1,N] x) => (float[1,N] y) { y = Add(x, x) }",
           {{1, 2, 3, 4}},
           {{2, 4, 6, 8}},
           {.shape = {{"x", {1, 4}}}}},
          {"8-bit quantization",
           R"(g (float[1,3] x) => (float[1,3] y) <float step = {0.5}, int8 zero = {0}> {
             q = QuantizeLinear(x, step, zero)  y = DequantizeLinear(q, step, zero) })",
           {{1.1F, -2.4F, 100}},
           {{1, -2.5F, 63.5F}}},
          {"a custom op",
           "g (float[1,3] x) => (float[1,3] y) { y = HSwish(x) }",
           {{-4, 1.5F, 4}},
           {{0, 1.125F, 4}}}};
}

Values run_session(Session& session) {
  session.execute();
  Values values;
  for (const Tensor& output : session.outputs()) values.push_back(output.to_floats());
  return values;
}

void require_same(const Values& found, const Values& wanted) {
  if (found.size() != wanted.size()) fail("it gave {} outputs, not {}", found.size(), wanted.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (found[i].size() != wanted[i].size())
      fail("output {} has {} values, not {}", i, found[i].size(), wanted[i].size());
    float greatest = 1;
    for (const float value : wanted[i]) greatest = std::max(greatest, std::abs(value));
    for (std::size_t at = 0; at < wanted[i].size(); ++at) {
      if (!(std::abs(found[i][at] - wanted[i][at]) <= tolerance * greatest))
        fail("value {} of output {} is {}, not {}", at, i, found[i][at], wanted[i][at]);
    }
  }
}

/// Pixels for bytes, zeros for indices, and else numbers from 0 to 1.
Values run_seeded(Session& session, unsigned seed) {
  for (const Tensor& input : session.inputs()) {
    if (input.data == nullptr)
      fail("its input \"{}\" is {}; fix that with --shape", input.name, describe(input));
    const double top = is_float(input.type) || input.quantization ? 1
                       : input.type == DataType::uint8            ? 255
                                                                  : 0;
    std::mt19937 random(seed);
    std::vector<double> values(std::clamp<std::size_t>(input.element_count(), 1, 4099));
    for (double& value : values) value = top * static_cast<double>(random() % 256) / 255;
    fill(input, values);
  }
  return run_session(session);
}

class Checker {
 public:
  Checker(const std::string& device, ModelOptions options)
      : runtime_(runtime::runtime_of(device)),
        backend_(runtime::backend_for(runtime_)),
        options_(std::move(options)) {
    options_.runtimes = {device};
    options_.strict = true;
  }

  std::vector<DeviceCheck> check(const std::vector<fs::path>& models) {
    const runtime::RuntimeFacts facts = runtime::facts_of(runtime_);
    if (facts.reads(runtime::Format::onnx)) check_examples();
    for (const fs::path& path : models) {
      if (!facts.reads(runtime::Artifact::open(path).at(0).format)) continue;
      const std::string name = path.filename().string();
      const auto open_with = [&](const ModelOptions& options) { return Model(path, options); };
      if (const std::optional<Model> model = check_model(name, open_with)) check_frames(name, *model);
    }
    if (checks_.empty())
      checks_.push_back({.what = "a model", .problem = "it reads only its own format; give one with -m"});
    return std::move(checks_);
  }

 private:
  bool attempt(std::string what, const std::function<void()>& body) {
    DeviceCheck& check = checks_.emplace_back(DeviceCheck{std::move(what), true});
    try {
      body();
      check.passed = true;
    } catch (const Error& error) {
      check.problem = error.what();
    }
    return check.passed;
  }

  static Model open(const char* graph, const Recipe& recipe, ModelOptions options) {
    const std::string bytes = graph::onnx_from_text(graph);
    options.recipe = recipe;
    return Model(ModelBytes{std::as_bytes(std::span(bytes))}, options);
  }

  void check_examples() {
    for (const Example& example : examples()) {
      attempt(example.what, [&] {
        Session session(open(example.graph, example.recipe, options_));
        for (std::size_t i = 0; i < example.inputs.size(); ++i)
          std::ranges::copy(example.inputs[i], session.inputs()[i].values<float>().begin());
        require_same(run_session(session), example.outputs);
      });
    }
    check_model("a convolution", [](const ModelOptions& options) { return open(convolution, {}, options); });
    if (backend_.capabilities(backend_.device_names().at(0)).reads_frames_in == MemoryKind::host) return;
    std::optional<Model> model;
    if (attempt("a picture's model: runs",
                [&] { Session(model.emplace(open(picture_graph, {}, options_))).execute(); }))
      check_frames("a picture's model", *model);
  }

  void check_frames(const std::string& name, const Model& model) {
    for (DeviceCheck& check : check_frame_paths(name, model)) checks_.push_back(std::move(check));
  }

  /// What must hold for any model, whose right answers are not known. Gives it, if it runs.
  std::optional<Model> check_model(const std::string& name,
                                   const std::function<Model(const ModelOptions&)>& open_with) {
    std::optional<Model> model;
    std::optional<Session> session;
    Values first;
    const bool runs = attempt(
        name + ": runs", [&] { first = run_seeded(session.emplace(model.emplace(open_with(options_))), 1); });
    if (!runs) return std::nullopt;
    attempt(name + ": follows its input", [&] {
      if (run_seeded(*session, 2) == first) fail("two different inputs gave the very same outputs");
    });
    attempt(name + ": repeats itself", [&] { require_same(run_seeded(*session, 1), first); });
    attempt(name + ": with bound memory", [&] {
      Session bound(*model);
      for (const Tensor& input : session->inputs()) bound.bind(input.name, Tensor::allocate(input));
      for (const Tensor& output : session->outputs()) bound.bind(output.name, Tensor::allocate(output));
      require_same(run_seeded(bound, 1), first);
    });
    attempt(name + ": on three threads at once", [&] {
      std::vector<std::future<void>> threads(3);
      for (std::future<void>& thread : threads) {
        thread = std::async(std::launch::async, [&] {
          Session own(*model);
          for (unsigned seed = 2; seed < 5; ++seed) {
            run_seeded(own, seed);
            require_same(run_seeded(own, 1), first);
          }
        });
      }
      for (std::future<void>& thread : threads) thread.get();
    });
    for (const auto& [key, value] : backend_.capabilities(backend_.device_names().at(0)).other_transfers) {
      ModelOptions options = options_;
      options.settings[runtime_ + "." + key] = value;
      attempt(fmt::format("{}: with {}.{}={}", name, runtime_, key, value), [&] {
        Session other(open_with(options));
        require_same(run_seeded(other, 1), first);
      });
    }
    return model;
  }

  std::string runtime_;
  const runtime::Backend& backend_;
  ModelOptions options_;
  std::vector<DeviceCheck> checks_;
};

}  // namespace

std::vector<DeviceCheck> check_device(const std::string& device, const std::vector<fs::path>& models,
                                      const ModelOptions& options) {
  return Checker(lower(device), options).check(models);
}

}  // namespace inferry
