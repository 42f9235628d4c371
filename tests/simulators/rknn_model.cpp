#include "rknn_model.h"

#include <cmath>

namespace inferry::simulator::rknn {
namespace {

constexpr std::array types{DataType::float32, DataType::float16, DataType::int8,  DataType::uint8,
                           DataType::int16,   DataType::uint16,  DataType::int32, DataType::uint32,
                           DataType::int64,   DataType::boolean};

std::uint32_t rounded_up(std::uint32_t count, std::uint32_t step) { return (count + step - 1) / step * step; }

std::optional<Quantization> quantization_of(const rknn_tensor_attr& attr) {
  if (attr.qnt_type == RKNN_TENSOR_QNT_DFP) return Quantization{std::ldexp(1.0F, -attr.fl), 0};
  return attr.type == RKNN_TENSOR_INT8 && attr.qnt_type != RKNN_TENSOR_QNT_NONE
             ? std::optional(Quantization{attr.scale, attr.zp})
             : std::nullopt;
}

/// The values after they have been held in the NPU's type.
Tensor stored(const Tensor& real, const rknn_tensor_attr& attr) {
  Tensor tensor = Tensor::allocate(
      {.type = type_of(attr.type), .shape = real.shape, .quantization = quantization_of(attr)});
  copy_values(real, tensor);
  return tensor;
}

}  // namespace

std::string chip() { return environment("SIMULATOR_CHIP").value_or("rk3588"); }
DataType type_of(rknn_tensor_type type) { return types.at(type); }
Shape shape_of(const rknn_tensor_attr& attr) { return {attr.dims, attr.dims + attr.n_dims}; }

Network::Network(std::shared_ptr<const ModelFile> model_file) : file(std::move(model_file)) {
  recipe_.outputs = split(file->get("outputs"), ",");
  for (const std::string& text : split(file->get("shapes"), " ")) {
    Tensor described;
    for (const std::string& axis : split(text, "x")) described.shape.push_back(std::stoi(axis));
    set_dense_strides(described);
    shapes.push_back(channels_last(described).shape);
  }
  if (shapes.empty()) {
    start(recipe_);
  } else {
    reshape(shapes.back());
  }
}

void Network::reshape(const Shape& channels_last_shape) {
  Recipe recipe = recipe_;
  recipe.shape[file->open({}).info().inputs.at(0).name] = channels_first(channels_last_shape);
  start(recipe);
}

void Network::start(const Recipe& recipe) {
  session_ = started(file->open(recipe));
  inputs.clear();
  outputs.clear();
  for (const Tensor& input : session_->inputs())
    inputs.push_back(describe(channels_last(input), inputs.size(), true));
  for (const Tensor& output : session_->outputs()) outputs.push_back(describe(output, outputs.size(), false));
}

rknn_tensor_attr Network::describe(const Tensor& tensor, std::size_t index, bool is_input) const {
  rknn_tensor_attr attr{};
  attr.index = index;
  tensor.name.copy(attr.name, sizeof(attr.name) - 1);
  attr.n_dims = tensor.shape.size();
  std::ranges::copy(tensor.shape, attr.dims);
  attr.n_elems = tensor.element_count();
  attr.fmt = attr.n_dims != 4 ? RKNN_TENSOR_UNDEFINED : is_input ? RKNN_TENSOR_NHWC : RKNN_TENSOR_NCHW;
  attr.type = static_cast<rknn_tensor_type>(std::ranges::find(types, tensor.type) - types.begin());
  // Tensors that are not quantized claim to be, too.
  attr.qnt_type = size_of(tensor.type) == 1 ? RKNN_TENSOR_QNT_NONE : RKNN_TENSOR_QNT_AFFINE_ASYMMETRIC;
  attr.scale = 1;
  if (is_float(tensor.type)) attr.type = file->has("quantized") ? RKNN_TENSOR_INT8 : RKNN_TENSOR_FLOAT16;
  if (is_float(tensor.type) && file->has("quantized")) {
    const float mean = std::stof(file->get("mean", "0"));
    const float deviation = std::stof(file->get("std", "1"));
    const Quantization range = is_input && !file->has("range." + tensor.name)
                                   ? quantization_for(-mean / deviation, (255 - mean) / deviation)
                                   : file->range_of(tensor.name);
    attr.scale = range.scale;
    attr.zp = range.zero_point - 128;
    if (file->has("fixed_point") && !is_input) {
      attr.qnt_type = RKNN_TENSOR_QNT_DFP;
      attr.fl = static_cast<std::int8_t>(std::stoi(file->get("fixed_point")));
    }
  }
  attr.size = attr.size_with_stride = attr.n_elems * size_of(type_of(attr.type));
  if (attr.fmt == RKNN_TENSOR_NHWC) {
    attr.w_stride = rounded_up(attr.dims[2], chip() == "rk3588" ? 16 : 8);
    attr.size_with_stride = attr.size / attr.dims[2] * attr.w_stride;
  }
  if (attr.fmt == RKNN_TENSOR_NCHW)
    attr.size_with_stride = attr.size / attr.dims[1] * rounded_up(attr.dims[1], 16);
  return attr;
}

bool Network::feed(std::size_t input, const Tensor& given) {
  const rknn_tensor_attr& attr = inputs[input];
  const Tensor target = channels_last(session_->inputs()[input]);
  if (!is_float(target.type)) {
    if (given.type == target.type) copy_values(given, target);
    return given.type == target.type;
  }
  if (given.type != DataType::uint8 && given.type != DataType::float32 && given.type != type_of(attr.type))
    return false;
  const Tensor real = Tensor::allocate({.shape = given.shape});
  copy_values(given, real);
  const float mean = std::stof(file->get("mean", "0"));
  const float deviation = std::stof(file->get("std", "1"));
  for (float& value : real.values<float>()) value = attr.n_dims == 4 ? (value - mean) / deviation : value;
  copy_values(as_float32(stored(real, attr)), target);
  return true;
}

void Network::run() {
  session_->execute();
  results.clear();
  for (const Tensor& output : session_->outputs())
    results.push_back((is_float(output.type) ? as_float32(output) : output).clone());
}

void Network::fetch(std::size_t output, void* to, bool as_float) const {
  const Tensor values = stored(results[output], outputs[output]);
  const DataType type = as_float ? DataType::float32 : values.type;
  copy_values(values, Tensor::wrap(to, values.element_count() * size_of(type), type, values.shape));
}

}  // namespace inferry::simulator::rknn
