// A runtime that ignores the graph and does as its input says. Each row of the first input is
// {value, milliseconds to take, anything}, and comes back as {value, milliseconds, rows in the batch}.
// A third value between 0 and 1, as in the trial of a batch, comes back as it is.
// A second input is state: its row is added to the value, and the sum is the second output.
// Device "flaky" fails on a value of 13, every device on -13, and "absent" is never usable.
#include <chrono>
#include <stdexcept>
#include <thread>

#include "runtime/backend.h"

namespace inferry::fake {
namespace {

class Context : public runtime::Context {
 public:
  explicit Context(bool flaky) : flaky_(flaky) {}

  void bind_input(std::size_t index, const Tensor& tensor) override {
    (index == 0 ? input_ : state_) = static_cast<const float*>(tensor.data);
    rows_ = tensor.shape[0];
    output_.resize(3 * rows_);
    sums_.resize(rows_);
  }
  void bind_output(std::size_t /*index*/, const Tensor& /*tensor*/) override {
    throw std::runtime_error("it binds no outputs");
  }

  void execute() override {
    for (std::int64_t row = 0; row < rows_; ++row) {
      const float* in = input_ + 3 * row;
      if (in[0] == -13 || (flaky_ && in[0] == 13)) throw std::runtime_error("the device was lost");
      std::this_thread::sleep_for(std::chrono::duration<float, std::milli>(in[1]));
      output_[3 * row] = sums_[row] = in[0] + (state_ != nullptr ? state_[row] : 0);
      output_[3 * row + 1] = in[1];
      output_[3 * row + 2] = in[2] > 0 && in[2] < 1 ? in[2] : static_cast<float>(rows_);
    }
  }

  void view_output(std::size_t index, Tensor& tensor) override {
    tensor.shape = {rows_, index == 0 ? 3 : 1};
    tensor.data = (index == 0 ? output_ : sums_).data();
  }

 private:
  bool flaky_;
  const float* input_ = nullptr;
  const float* state_ = nullptr;
  std::int64_t rows_ = 0;
  std::vector<float> output_;
  std::vector<float> sums_;
};

struct Executable : runtime::Executable {
  std::unique_ptr<runtime::Context> create_context() override { return std::make_unique<Context>(flaky); }
  bool flaky = false;
};

class Backend : public runtime::Backend {
 public:
  explicit Backend(const runtime::Host& /*host*/) {}
  std::string version() const override { return "1.2.3"; }
  std::vector<std::string> device_names() const override { return {"steady", "flaky", "absent"}; }
  DeviceStatus device(const std::string& name) const override {
    return {
        .name = name, .usable = name != "absent", .problem = name == "absent" ? "it is not plugged in" : ""};
  }

  std::unique_ptr<runtime::Executable> compile(const runtime::CompileRequest& request) override {
    auto executable = std::make_unique<Executable>();
    executable->flaky = request.device == "flaky";
    for (const std::string& name : request.output_names)
      executable->outputs.push_back({.name = name, .shape = {dynamic, dynamic}});
    return executable;
  }
};

}  // namespace
}  // namespace inferry::fake

INFERRY_BACKEND(fake)
