#include "op_launch.h"

#include "core/data/tensor.h"
#include "core/error.h"
#include "core/ops/plain_op_runtime.h"
#include "cuda/memory.h"

namespace inferry::tensorrt {
namespace {

constexpr std::size_t alignment = 256;

bool is_real(int type) { return type == INFERRY_FLOAT32 || type == INFERRY_FLOAT16; }
std::size_t count_of(const inferry_tensor& tensor) {
  return tensor.size / size_of(static_cast<DataType>(tensor.type));
}

/// They borrow their shapes from the descriptions.
std::vector<inferry_tensor> describe_all(std::span<const nv::PluginTensorDesc> descriptions) {
  std::vector<inferry_tensor> tensors;
  for (const nv::PluginTensorDesc& description : descriptions) {
    const DataType type = type_of(description.type).value();
    const std::size_t size = Tensor{{.type = type, .shape = shape_of(description.dims)}}.byte_size();
    tensors.push_back({"", static_cast<int>(type), INFERRY_ANY_LAYOUT,
                       static_cast<std::size_t>(description.dims.nbDims), description.dims.d, nullptr, size,
                       0, 0});
  }
  return tensors;
}

}  // namespace

OpLaunch::OpLaunch(const OpKernel& kernel, std::span<const nv::PluginTensorDesc> inputs,
                   std::span<const nv::PluginTensorDesc> outputs)
    : kernel_(kernel), inputs_(describe_all(inputs)), outputs_(describe_all(outputs)) {
  const int given = inputs_.at(0).type;
  const int other = given == INFERRY_FLOAT32 ? INFERRY_FLOAT16 : INFERRY_FLOAT32;
  if (kernel.runs_on_gpu(given)) {
    type_ = given;
  } else if (is_real(given) && kernel.runs_on_gpu(other)) {
    type_ = other;
  }
}

std::vector<inferry_tensor> OpLaunch::as_computed(const std::vector<inferry_tensor>& tensors,
                                                  std::byte* workspace, std::size_t& offset) const {
  std::vector<inferry_tensor> computed = tensors;
  for (inferry_tensor& tensor : computed) {
    if (tensor.type == type_ || !is_real(tensor.type) || !is_real(*type_)) continue;
    tensor.size = count_of(tensor) * size_of(static_cast<DataType>(*type_));
    tensor.type = *type_;
    tensor.data = workspace != nullptr ? workspace + offset : nullptr;
    offset += (tensor.size + alignment - 1) / alignment * alignment;
  }
  return computed;
}

std::size_t OpLaunch::workspace_size() const {
  if (!runs_on_gpu()) return 0;
  std::size_t converted = 0;
  const std::vector<inferry_tensor> inputs = as_computed(inputs_, nullptr, converted);
  const std::vector<inferry_tensor> outputs = as_computed(outputs_, nullptr, converted);
  return converted + kernel_.gpu_workspace({inputs, outputs});
}

void OpLaunch::enqueue(const void* const* input_data, void* const* output_data, void* workspace,
                       cudaStream_t stream) {
  for (std::size_t i = 0; i < inputs_.size(); ++i) inputs_[i].data = const_cast<void*>(input_data[i]);
  for (std::size_t i = 0; i < outputs_.size(); ++i) outputs_[i].data = output_data[i];
  if (!runs_on_gpu()) return run_on_host(stream);

  auto* memory = static_cast<std::byte*>(workspace);
  std::size_t converted = 0;
  const std::vector<inferry_tensor> inputs = as_computed(inputs_, memory, converted);
  const std::vector<inferry_tensor> outputs = as_computed(outputs_, memory, converted);
  const auto convert = [&](const inferry_tensor& from, const inferry_tensor& to) {
    if (from.type != to.type)
      cuda::launch_convert(from.data, to.data, count_of(from), to.type == INFERRY_FLOAT16, stream);
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) convert(inputs_[i], inputs[i]);
  kernel_.run_on_gpu({inputs, outputs, memory + converted, stream});
  for (std::size_t i = 0; i < outputs.size(); ++i) convert(outputs[i], outputs_[i]);
}

void OpLaunch::run_on_host(cudaStream_t stream) const {
  // A copy to or from ordinary memory is done with it when it returns, so a failure may free that at once.
  std::vector<Tensor> copies;
  std::vector<inferry_tensor> inputs = inputs_;
  for (inferry_tensor& input : inputs) {
    void* copy = copies
                     .emplace_back(Tensor::allocate(
                         {.type = DataType::uint8, .shape = {static_cast<std::int64_t>(input.size)}}))
                     .data;
    cuda::copy(copy, input.data, input.size, stream);
    input.data = copy;
  }
  cuda::wait_for(stream);
  PlainOpRuntime host(static_cast<DataType>(inputs[0].type));
  kernel_.run(inputs, host);
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    if (host.outputs.at(i).byte_size() != outputs_[i].size)
      fail("{}: its shape rule gave another shape when the engine was built", kernel_.title());
    cuda::copy(outputs_[i].data, host.outputs[i].data, outputs_[i].size, stream);
  }
  cuda::wait_for(stream);
}

}  // namespace inferry::tensorrt
