#include "inferry/session.h"

#include <algorithm>
#include <chrono>

#include "api/model_access.h"
#include "core/data/tensor.h"
#include "core/error.h"
#include "core/text.h"
#include "runtime/execution.h"

namespace inferry {
namespace {

std::size_t position_of(const std::vector<Tensor>& tensors, std::string_view name, std::string_view kind) {
  const Tensor* found = find_named(tensors, name);
  if (found == nullptr)
    fail_usage("the model has no {} \"{}\"; {}", kind, name, suggest(name, names_of(tensors)));
  return found - tensors.data();
}

}  // namespace

struct Session::Impl {
  Model model;
  std::string runtime;
  std::string model_name;
  runtime::Execution execution;
  runtime::Network& network;
  const runtime::Target& target;
};

Session::Session(const Model& model) {
  predict::LoadedModel& loaded_model = detail::ModelAccess::loaded_model(model);
  runtime::Network& network = loaded_model.network();
  const auto compile = [&](const runtime::Target& target) {
    return network.compile(target, loaded_model.stated_variant(*target.artifact));
  };
  network.attempt_in_order([&](const runtime::Target& first) {
    const runtime::Target* other = runtime::stand_in_for_open_axes(first, *compile(first));
    const runtime::Target& target = other != nullptr ? *other : first;
    runtime::Execution execution(compile(target), runtime::Execution::Strides::dense);
    impl_ = std::make_unique<Impl>(
        Impl{model, target.name, target.artifact->name, std::move(execution), network, target});
  });
}

Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

const Tensor& Session::input(std::string_view name) const {
  return inputs()[position_of(impl_->execution.inputs(), name, "input")];
}
const Tensor& Session::output(std::string_view name) const {
  return outputs()[position_of(impl_->execution.outputs(), name, "output")];
}

std::span<const Tensor> Session::inputs() const { return impl_->execution.inputs(); }
std::span<const Tensor> Session::outputs() const { return impl_->execution.outputs(); }

const Tensor& Session::resize(std::string_view name, const Shape& shape) {
  return impl_->execution.resize_input(position_of(impl_->execution.inputs(), name, "input"), shape);
}

void Session::bind(std::string_view name, const Tensor& tensor) {
  runtime::Execution& execution = impl_->execution;
  if (find_named(execution.inputs(), name) != nullptr) {
    execution.bind_input(position_of(execution.inputs(), name, "input"), tensor);
  } else if (find_named(execution.outputs(), name) != nullptr) {
    execution.bind_output(position_of(execution.outputs(), name, "output"), tensor);
  } else {
    std::vector<std::string> names = names_of(execution.inputs());
    std::ranges::copy(names_of(execution.outputs()), std::back_inserter(names));
    fail_usage("the model has no input or output \"{}\"; {}", name, suggest(name, names));
  }
}

void Session::execute() {
  try {
    const auto start = std::chrono::steady_clock::now();
    impl_->execution.execute();
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    impl_->network.note_execution(impl_->target, impl_->execution, took.count());
  } catch (const runtime::RuntimeFailure& failure) {
    fail("{}: {} failed to execute it: {}", impl_->model_name, impl_->runtime, one_line(failure.what()));
  }
}

const std::string& Session::runtime() const { return impl_->runtime; }

}  // namespace inferry
