// A CPU runtime for graphs whose one float output equals their input, which it only copies. It spends a
// little time on that in float32, and none in bfloat16. A copy of the module does as its file is named:
// "liar" adds 1, "coarse" adds half in bfloat16, "crasher" aborts, and "hanger" hangs.
#include <dlfcn.h>
#include <unistd.h>

#include <bit>
#include <ctime>

#include "runtime/backend.h"

namespace inferry::rival {
namespace {

std::string own_name() {
  Dl_info module{};
  dladdr(reinterpret_cast<void*>(&own_name), &module);
  return std::filesystem::path(module.dli_fname).stem().string();
}

void spend_a_millisecond() {
  const auto now = [] {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
  };
  for (const auto start = now(); now() - start < 1'000'000;) continue;
}

class Context : public runtime::Context {
 public:
  explicit Context(bool is_lower) : is_lower_(is_lower) {}

  void bind_input(std::size_t /*index*/, const Tensor& tensor) override {
    input_ = static_cast<const float*>(tensor.data);
    output_.resize(tensor.shape.at(0) * tensor.shape.at(1));
    shape_ = tensor.shape;
  }

  void execute() override {
    if (name_ == "crasher") std::abort();
    while (name_ == "hanger") pause();
    if (!is_lower_) spend_a_millisecond();
    for (std::size_t i = 0; i < output_.size(); ++i) {
      const float value = name_ == "liar" ? input_[i] + 1 : input_[i];
      const auto rounded = std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) & 0xFFFF0000U);
      output_[i] = !is_lower_ ? value : name_ == "coarse" ? 1.5F * value : rounded;
    }
  }

  void view_output(std::size_t /*index*/, Tensor& tensor) override {
    tensor.shape = shape_;
    tensor.data = output_.data();
  }

 private:
  const std::string name_ = own_name();
  bool is_lower_;
  const float* input_ = nullptr;
  Shape shape_;
  std::vector<float> output_;
};

struct Executable : runtime::Executable {
  std::unique_ptr<runtime::Context> create_context() override { return std::make_unique<Context>(is_lower); }
  bool is_lower = false;
};

class Backend : public runtime::Backend {
 public:
  explicit Backend(const runtime::Host& /*host*/) {}
  std::string version() const override { return "1"; }
  runtime::Capabilities capabilities(const std::string& /*device*/) const override {
    return {.lower_precision = Precision::bfloat16};
  }
  std::vector<std::string> device_names() const override { return {"cpu"}; }
  DeviceStatus device(const std::string& name) const override { return {.name = name, .usable = true}; }

  std::unique_ptr<runtime::Executable> compile(const runtime::CompileRequest& request) override {
    auto executable = std::make_unique<Executable>();
    executable->is_lower = request.precision == Precision::bfloat16;
    executable->outputs.push_back({.name = request.output_names.at(0), .shape = {dynamic, dynamic}});
    if (request.save_to != nullptr) *request.save_to = "rival";
    return executable;
  }
};

}  // namespace
}  // namespace inferry::rival

INFERRY_BACKEND(rival)
