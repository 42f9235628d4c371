#include "runtime/execution.h"

#include <algorithm>

#include "core/data/tensor.h"
#include "core/error.h"

namespace inferry::runtime {
namespace {

/// The caller's memory under the model's description.
Tensor checked_binding(std::string_view role, const TensorInfo& wanted, const Tensor& given,
                       bool check_shape) {
  if (given.type != wanted.type || !is_static(given.shape) ||
      (check_shape && !fits(given.shape, wanted.shape))) {
    fail_usage("{} \"{}\": expected {}, got {}", role, wanted.name, describe(wanted), describe(given));
  }
  if (given.data == nullptr && given.element_count() > 0)
    fail_usage("{} \"{}\": no memory given", role, wanted.name);
  if (!is_dense(given) || reinterpret_cast<std::uintptr_t>(given.data) % size_of(given.type) != 0) {
    fail_usage(
        "{} \"{}\": bound memory is used in place, so it must be dense and aligned to its elements; "
        "bind a clone() instead",
        role, wanted.name);
  }
  Tensor bound = given;
  static_cast<TensorInfo&>(bound) = wanted;
  bound.shape = given.shape;
  return bound;
}

bool could_be_smaller(const std::vector<Tensor>& given, const std::vector<TensorInfo>& declared) {
  for (std::size_t i = 0; i < given.size(); ++i) {
    for (std::size_t axis = 0; axis < std::min(given[i].shape.size(), declared[i].shape.size()); ++axis) {
      if (declared[i].shape[axis] == dynamic && given[i].shape[axis] > 1) return true;
    }
  }
  return false;
}

struct Upload {
  Frame original;  // Kept, so that no other picture gets its address.
  Frame on_device;
};

thread_local int open_scopes = 0;
thread_local std::vector<Upload> uploads;

bool has_same_pixels(const Frame& a, const Frame& b) {
  const auto is_same = [](const Plane& x, const Plane& y) {
    return x.data == y.data && x.stride == y.stride;
  };
  return a.format == b.format && a.size == b.size && std::ranges::equal(a.planes, b.planes, is_same);
}

/// The picture, read from where its upload lies.
Frame as_uploaded(Frame picture, const Frame& on_device) {
  picture.planes = {};
  picture.memory = on_device.memory;
  picture.device = on_device.device;
  return picture;
}

}  // namespace

UploadScope::UploadScope() { ++open_scopes; }

UploadScope::~UploadScope() {
  if (--open_scopes == 0) uploads.clear();
}

Execution::Execution(std::shared_ptr<Executable> executable, Strides strides)
    : executable_(std::move(executable)),
      strides_(strides),
      lent_inputs_(executable_->inputs.size()),
      output_is_bound_(executable_->outputs.size()),
      context_(call_backend([&] { return executable_->create_context(); })) {
  bool inputs_are_static = true;
  for (const TensorInfo& info : executable_->inputs) {
    inputs_.push_back({info});
    if (is_static(info.shape)) resize_input(inputs_.size() - 1, info.shape);
    inputs_are_static &= is_static(info.shape);
  }
  for (const TensorInfo& info : executable_->outputs) {
    outputs_.push_back({info});
    // With dynamic inputs, exporters often declare the output shapes of their example input.
    if (!inputs_are_static || !is_static(info.shape)) continue;
    if (executable_->lends_memory) {
      view_output(outputs_.size() - 1, outputs_.back());
    } else {
      bind_output(outputs_.size() - 1, Tensor::allocate(info));
    }
  }
}

void Execution::borrow_input(std::size_t index, const Shape& shape) {
  if (lent_inputs_[index].data != nullptr && lent_inputs_[index].shape == shape) return;
  // The device lets go of the old memory, even if it then fails.
  if (inputs_[index].data == lent_inputs_[index].data) inputs_[index] = {executable_->inputs[index]};
  lent_inputs_[index] = {};
  Tensor lent{executable_->inputs[index]};
  lent.shape = shape;
  set_dense_strides(lent);
  try {
    call_backend([&] { context_->lend_input(index, lent); });
  } catch (const RuntimeFailure& failure) {
    if (is_static(executable_->inputs[index].shape)) throw;
    throw UnfitInput(failure.what());
  }
  lent_inputs_[index] = std::move(lent);
}

void Execution::view_output(std::size_t index, Tensor& tensor) {
  call_backend([&] { context_->view_output(index, tensor); });
  set_dense_strides(tensor);
}

void Execution::copy_out(std::size_t index) {
  Tensor lent{executable_->outputs[index]};
  view_output(index, lent);
  Tensor& bound = outputs_[index];
  if (lent.shape != bound.shape)
    fail_usage("output \"{}\" is {}, but {} is bound to it", bound.name, describe(lent), describe(bound));
  bound.quantization = lent.quantization;
  std::copy_n(static_cast<const std::byte*>(lent.data), lent.byte_size(),
              static_cast<std::byte*>(bound.data));
}

const Tensor& Execution::resize_input(std::size_t index, const Shape& shape) {
  context_->refill_input(index);
  if (inputs_[index].data == nullptr || inputs_[index].shape != shape) {
    TensorInfo info = executable_->inputs[index];
    if (!fits(shape, info.shape)) {
      fail_usage(
          "input \"{}\" is {}, so it cannot be {}; change the data, or override the shape with --shape",
          info.name, describe(info), format_shape(shape));
    }
    info.shape = shape;
    if (executable_->lends_memory) borrow_input(index, shape);
    if (executable_->lends_memory && (strides_ == Strides::any || is_dense(lent_inputs_[index]))) {
      inputs_[index] = lent_inputs_[index];
    } else {
      bind_input(index, Tensor::allocate(std::move(info)));
    }
  }
  return inputs_[index];
}

const Tensor& Execution::resize_picture_input(std::size_t index, const Shape& shape) {
  resize_input(index, shape);
  Tensor& input = inputs_[index];
  if (!executable_->takes_channels_last || input.layout != Layout::nchw || !is_dense(input)) return input;
  const auto size = static_cast<std::int64_t>(size_of(input.type));
  input.strides = {input.strides[0], size, size * shape[1] * shape[3], size * shape[1]};
  call_backend([&] { context_->bind_input(index, input); });
  return input;
}

void Execution::bind_input(std::size_t index, const Tensor& tensor) {
  Tensor bound = checked_binding("input", executable_->inputs[index], tensor, true);
  if (executable_->lends_memory) borrow_input(index, bound.shape);
  call_backend([&] { context_->bind_input(index, bound); });
  inputs_[index] = std::move(bound);
}

void Execution::bind_output(std::size_t index, const Tensor& tensor) {
  const TensorInfo& wanted = executable_->outputs[index];
  const bool shape_is_certain =
      is_static(wanted.shape) && std::ranges::all_of(executable_->inputs, [](const TensorInfo& input) {
        return is_static(input.shape);
      });
  Tensor bound = checked_binding("output", wanted, tensor, shape_is_certain);
  call_backend([&] { context_->bind_output(index, bound); });
  outputs_[index] = std::move(bound);
  output_is_bound_[index] = true;
}

bool Execution::preprocess(std::size_t index, std::size_t item, const Frame& picture,
                           const ImageTransform& transform) {
  const auto prepares = [&](const Frame& frame) {
    return context_->preprocess(index, item, frame, transform);
  };
  return call_backend([&] {
    if (picture.memory != MemoryKind::host) return prepares(picture);
    for (const Upload& upload : uploads) {
      if (has_same_pixels(upload.original, picture) && prepares(as_uploaded(picture, upload.on_device)))
        return true;
    }
    const Frame on_device = context_->upload(index, picture, transform);
    if (on_device.empty()) return prepares(picture);
    // Many crops that are pictures of their own would otherwise fill the device, and make this search long.
    constexpr std::size_t most_kept = 64;
    if (open_scopes > 0 && uploads.size() < most_kept) uploads.push_back({picture, on_device});
    return prepares(as_uploaded(picture, on_device));
  });
}

void Execution::fetch_input(std::size_t index) {
  call_backend([&] { context_->fetch_input(index); });
}

void Execution::sift(const std::optional<Sieve>& sieve) {
  call_backend([&] { context_->sift(sieve); });
}

std::uint64_t Execution::digest_of_shapes() const {
  std::uint64_t digest = 0;
  for (const Tensor& input : inputs_) {
    for (const std::int64_t length : input.shape) digest = digest * 1'000'003 + length;
  }
  return digest;
}

void Execution::execute() {
  for (const Tensor& input : inputs_) {
    if (!is_static(input.shape) || (input.data == nullptr && input.element_count() > 0)) {
      fail_usage("input \"{}\" is {} and has no data; resize or bind it first", input.name, describe(input));
    }
  }
  const bool lends = executable_->lends_memory;
  for (std::size_t i = 0; lends && i < inputs_.size(); ++i) {
    borrow_input(i, inputs_[i].shape);
    if (inputs_[i].data != lent_inputs_[i].data) copy_values(inputs_[i], lent_inputs_[i]);
  }
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    if (!output_is_bound_[i]) outputs_[i].data = nullptr;  // The runtime frees it, even if it then fails.
  }
  try {
    call_backend([&] { context_->execute(); });
  } catch (const RuntimeFailure& failure) {
    constexpr int most_early_failures = 8;  // After so many, it is the runtime that does not work.
    const bool blames_shapes = last_executed_ ? last_executed_ != digest_of_shapes()
                                              : could_be_smaller(inputs_, executable_->inputs) &&
                                                    early_failures_++ < most_early_failures;
    if (!blames_shapes) throw;
    throw UnfitInput(failure.what());
  }
  last_executed_ = digest_of_shapes();
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    if (!output_is_bound_[i]) view_output(i, outputs_[i]);
    if (output_is_bound_[i] && lends) copy_out(i);
  }
}

}  // namespace inferry::runtime
