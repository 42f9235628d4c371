#include "tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <stdexcept>

namespace inferry::rknn_template {
namespace {

struct Type {
  int ours;
  std::uint32_t size;
};

// In the order of rknn_tensor_type.
constexpr std::array<Type, 10> types{{{INFERRY_FLOAT32, 4},
                                      {INFERRY_FLOAT16, 2},
                                      {INFERRY_INT8, 1},
                                      {INFERRY_UINT8, 1},
                                      {INFERRY_INT16, 2},
                                      {INFERRY_UINT16, 2},
                                      {INFERRY_INT32, 4},
                                      {INFERRY_UINT32, 4},
                                      {INFERRY_INT64, 8},
                                      {INFERRY_BOOL, 1}}};

bool is_map(const inferry_tensor& tensor) { return tensor.rank == 4 && tensor.layout != INFERRY_ANY_LAYOUT; }

rknn_tensor_attr attribute_of(const inferry_tensor& tensor, std::size_t index) {
  const auto* type = std::ranges::find(types, tensor.type, &Type::ours);
  const std::span shape(tensor.shape, tensor.rank);
  if (type == types.end() || shape.size() > RKNN_MAX_DIMS || std::ranges::count(shape, -1) > 0) {
    throw std::runtime_error(fmt::format(
        "\"{}\" needs a fixed shape and a type that RKNN has; fix shapes with --shape", tensor.name));
  }
  rknn_tensor_attr attribute{};
  attribute.index = static_cast<std::uint32_t>(index);
  attribute.n_elems = 1;
  for (const std::int64_t axis : shape)
    attribute.n_elems *= attribute.dims[attribute.n_dims++] = static_cast<std::uint32_t>(axis);
  std::string_view(tensor.name).copy(attribute.name, sizeof(attribute.name) - 1);
  attribute.size = attribute.size_with_stride = attribute.n_elems * type->size;
  attribute.fmt = tensor.rank == 4 ? RKNN_TENSOR_NCHW : RKNN_TENSOR_UNDEFINED;
  attribute.type = static_cast<rknn_tensor_type>(type - types.begin());
  attribute.qnt_type = tensor.scale > 0 ? RKNN_TENSOR_QNT_AFFINE_ASYMMETRIC : RKNN_TENSOR_QNT_NONE;
  attribute.zp = tensor.zero_point;
  attribute.scale = tensor.scale > 0 ? tensor.scale : 1;
  return attribute;
}

/// Swaps the rows and columns of a matrix of elements.
std::vector<std::byte> transposed(const void* data, std::size_t bytes, std::size_t rows,
                                  std::size_t columns) {
  std::vector<std::byte> result(bytes);
  const std::size_t element = bytes / std::max<std::size_t>(rows * columns, 1);
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0; column < columns; ++column) {
      std::memcpy(&result[(column * rows + row) * element],
                  static_cast<const std::byte*>(data) + (row * columns + column) * element, element);
    }
  }
  return result;
}

}  // namespace

rknn_tensor_attr input_attribute(const inferry_tensor& input, std::size_t index) {
  rknn_tensor_attr attribute = attribute_of(input, index);
  if (!is_map(input)) return attribute;
  if (input.layout == INFERRY_NCHW) std::rotate(attribute.dims + 1, attribute.dims + 2, attribute.dims + 4);
  attribute.fmt = RKNN_TENSOR_NHWC;
  attribute.type = RKNN_TENSOR_UINT8;
  attribute.size = attribute.size_with_stride = attribute.n_elems;
  attribute.w_stride = attribute.dims[2];
  attribute.qnt_type = RKNN_TENSOR_QNT_NONE;
  attribute.zp = 0;
  attribute.scale = 1;
  return attribute;
}

rknn_tensor_attr output_attribute(const inferry_tensor& output, std::size_t index) {
  rknn_tensor_attr attribute = attribute_of(output, index);
  if (is_map(output) && output.layout == INFERRY_NHWC)
    std::rotate(attribute.dims + 1, attribute.dims + 3, attribute.dims + 4);
  return attribute;
}

std::vector<std::byte> in_nchw(const inferry_tensor& output) {
  if (is_map(output) && output.layout == INFERRY_NHWC) {
    return transposed(output.data, output.size, output.shape[1] * output.shape[2], output.shape[3]);
  }
  const auto* bytes = static_cast<const std::byte*>(output.data);
  return {bytes, bytes + output.size};
}

GivenInput::GivenInput(const rknn_input& given, const inferry_tensor& wanted, bool may_be_picture) {
  const rknn_tensor_attr attribute = input_attribute(wanted, 0);
  const auto number = static_cast<std::size_t>(given.type);
  const std::size_t needed = number < types.size() ? std::size_t{attribute.n_elems} * types[number].size : 0;
  if (given.buf == nullptr || needed == 0 || given.size != needed) {
    throw std::runtime_error(
        fmt::format("it gave {} bytes of {} for \"{}\", which has {} elements; use the model that the "
                    "plugin was written for",
                    given.size, get_type_string(given.type), wanted.name, attribute.n_elems));
  }
  tensor = {
      wanted.name, types[number].ours, wanted.layout, wanted.rank, wanted.shape, given.buf, needed, 0, 0};
  if (!is_map(wanted) || given.pass_through != 0) return;

  const std::size_t pixels = std::size_t{attribute.dims[1]} * attribute.dims[2];
  const std::size_t channels = attribute.dims[3];
  const bool as_picture =
      may_be_picture && given.type == RKNN_TENSOR_UINT8 && (channels == 1 || channels == 3);
  const bool is_planar = given.fmt == RKNN_TENSOR_NCHW;
  if (is_planar != (!as_picture && wanted.layout == INFERRY_NCHW)) {
    reordered_ = is_planar ? transposed(given.buf, needed, channels, pixels)
                           : transposed(given.buf, needed, pixels, channels);
    tensor.data = reordered_.data();
  }
  if (!as_picture) return;
  picture.format = channels == 1 ? INFERRY_GRAY : INFERRY_RGB;
  picture.height = static_cast<int>(attribute.dims[1]);
  picture.width = static_cast<int>(attribute.dims[2]);
  picture.planes[0] = static_cast<const std::uint8_t*>(tensor.data);
}

}  // namespace inferry::rknn_template
