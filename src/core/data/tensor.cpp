#include "core/data/tensor.h"

#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "core/error.h"

namespace inferry {
namespace {

constexpr std::size_t alignment = 256;

std::size_t checked_byte_size(const Tensor& info) {
  if (!is_static(info.shape)) fail_usage("\"{}\" is {}; give every axis a size", info.name, describe(info));
  check_size(info);
  return info.byte_size();
}

/// Calls `visit` with the addresses of corresponding elements of two tensors of one shape.
template <class Visit>
void for_each_pair(const Tensor& a, const Tensor& b, std::size_t axis, std::byte* in_a, std::byte* in_b,
                   Visit& visit) {
  if (axis == a.shape.size()) return visit(in_a, in_b);
  for (std::int64_t i = 0; i < a.shape[axis]; ++i) {
    for_each_pair(a, b, axis + 1, in_a + i * a.strides[axis], in_b + i * b.strides[axis], visit);
  }
}

template <class Visit>
void for_each_pair(const Tensor& a, const Tensor& b, Visit visit) {
  for_each_pair(a, b, 0, static_cast<std::byte*>(a.data), static_cast<std::byte*>(b.data), visit);
}

}  // namespace

void check_size(const TensorInfo& info) {
  std::size_t bytes = size_of(info.type);
  for (const std::int64_t axis : info.shape) {
    // An empty axis counts as one, since the strides of the others must not overflow either.
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(axis, 1), &bytes) || bytes > max_tensor_bytes) {
      fail("{} is {}, which is over the limit of {} GiB for a tensor; check the shape",
           info.name.empty() ? "it" : fmt::format("\"{}\"", info.name), describe(info),
           max_tensor_bytes >> 30U);
    }
  }
}

std::size_t size_of(DataType type) {
  return with_type(type, [](auto zero) { return sizeof(zero); });
}

std::string_view to_string(DataType type) {
  constexpr std::array names{"float32", "float16", "float64", "int8",  "uint8",  "int16",
                             "uint16",  "int32",   "uint32",  "int64", "uint64", "bool"};
  return names.at(static_cast<std::size_t>(type));
}

std::string_view to_string(Layout layout) {
  return std::array{"any", "nchw", "nhwc"}.at(static_cast<std::size_t>(layout));
}

std::string format_shape(const Shape& shape) {
  std::string text = "[";
  for (const std::int64_t axis : shape) {
    text += (text.size() > 1 ? "," : "") + (axis < 0 ? "?" : std::to_string(axis));
  }
  return text + "]";
}

std::string describe(const TensorInfo& info) {
  return fmt::format("{} {}", to_string(info.type), format_shape(info.shape));
}

bool fits(const Shape& shape, const Shape& pattern) {
  return std::ranges::equal(shape, pattern,
                            [](auto axis, auto allowed) { return allowed < 0 || axis == allowed; });
}

void set_dense_strides(Tensor& tensor) {
  tensor.strides.resize(tensor.shape.size());
  auto stride = static_cast<std::int64_t>(size_of(tensor.type));
  for (std::size_t axis = tensor.shape.size(); axis-- > 0;) {
    tensor.strides[axis] = stride;
    stride *= tensor.shape[axis];
  }
}

bool is_dense(const Tensor& tensor) {
  if (tensor.strides.size() != tensor.shape.size()) return false;
  auto stride = static_cast<std::int64_t>(size_of(tensor.type));
  for (std::size_t axis = tensor.shape.size(); axis-- > 0;) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] != stride) return false;
    stride *= tensor.shape[axis];
  }
  return true;
}

Tensor Tensor::allocate(TensorInfo info) {
  Tensor tensor{std::move(info)};
  std::size_t space = checked_byte_size(tensor) + alignment;
  // calloc leaves large blocks untouched until they are used.
  tensor.owner.reset(std::calloc(space, 1), std::free);
  if (!tensor.owner) fail("there is not enough memory for a tensor of {}", describe(tensor));
  tensor.data = tensor.owner.get();
  std::align(alignment, space - alignment, tensor.data, space);
  set_dense_strides(tensor);
  return tensor;
}

Tensor Tensor::wrap(void* data, std::size_t size, DataType type, Shape shape) {
  Tensor tensor{{.type = type, .shape = std::move(shape)}};
  if (const std::size_t needed = checked_byte_size(tensor); size < needed) {
    fail_usage("a tensor of {} needs {} bytes, but the memory has {}", describe(tensor), needed, size);
  }
  tensor.data = data;
  set_dense_strides(tensor);
  return tensor;
}

std::size_t Tensor::element_count() const {
  std::size_t count = 1;
  for (const std::int64_t axis : shape) count *= std::max<std::int64_t>(axis, 0);
  return count;
}

std::size_t Tensor::byte_size() const { return element_count() * size_of(type); }

void* Tensor::dense_data(DataType expected) const {
  if (type != expected) {
    fail_usage("\"{}\" is {}, not {}; ask for its own type, or use to_floats()", name, describe(*this),
               to_string(expected));
  }
  if (data == nullptr && (!is_static(shape) || element_count() > 0)) {
    fail_usage("\"{}\" ({}) has no memory yet; resize or bind an input, and execute for an output", name,
               describe(*this));
  }
  if (!is_dense(*this)) fail_usage("\"{}\" has gaps between its rows; use its strides, or clone() it", name);
  return data;
}

std::vector<float> Tensor::to_floats() const {
  std::vector<float> floats(element_count());
  copy_values(*this, wrap(floats, shape));
  return floats;
}

Tensor Tensor::clone() const {
  Tensor copy = allocate(*this);
  copy_values(*this, copy);
  return copy;
}

double load_value(const void* element, DataType type, const std::optional<Quantization>& quantization) {
  const double stored = with_type(type, [&](auto value) -> double {
    std::memcpy(&value, element, sizeof(value));
    if constexpr (std::is_same_v<decltype(value), Float16>) {
      return value.to_float();
    } else {
      return static_cast<double>(value);
    }
  });
  return quantization ? (stored - quantization->zero_point) * quantization->scale : stored;
}

void store_value(void* element, DataType type, const std::optional<Quantization>& quantization,
                 double value) {
  if (quantization) value = value / quantization->scale + quantization->zero_point;
  if (type == DataType::boolean) value = value != 0 ? 1 : 0;
  with_type(type, [&](auto stored) {
    using T = decltype(stored);
    if constexpr (std::is_same_v<T, Float16>) {
      stored = Float16::from(static_cast<float>(value));
    } else if constexpr (std::is_floating_point_v<T>) {
      stored = static_cast<T>(value);
    } else if (value >= static_cast<double>(std::numeric_limits<T>::max())) {
      stored = std::numeric_limits<T>::max();
    } else if (!std::isnan(value)) {
      stored = static_cast<T>(std::nearbyint(std::max<double>(value, std::numeric_limits<T>::min())));
    }
    std::memcpy(element, &stored, sizeof(stored));
  });
}

void copy_values(const Tensor& from, const Tensor& to) {
  if (from.element_count() == 0) return;
  if (from.data == nullptr) fail_usage("\"{}\" has no memory yet; execute first", from.name);
  const bool changes_scale = from.quantization && to.quantization && from.quantization != to.quantization;
  if (from.type == to.type && !changes_scale) {
    const std::size_t size = size_of(from.type);
    if (is_dense(from) && is_dense(to)) {
      std::memcpy(to.data, from.data, from.byte_size());
    } else {
      for_each_pair(from, to, [&](const std::byte* in, std::byte* out) { std::memcpy(out, in, size); });
    }
    return;
  }
  const bool may_round = is_float(to.type) || (to.quantization && (is_float(from.type) || from.quantization));
  const auto quantization = may_round ? to.quantization : std::nullopt;
  for_each_pair(from, to, [&](const std::byte* in, std::byte* out) {
    const double value = load_value(in, from.type, from.quantization);
    store_value(out, to.type, quantization, value);
    if (!may_round && load_value(out, to.type, quantization) != value) {
      fail("\"{}\" is {}, which cannot hold the value {}; convert the data first", to.name,
           to_string(to.type), value);
    }
  });
}

void fill(const Tensor& tensor, std::span<const double> values) {
  std::size_t index = 0;
  for_each_pair(tensor, tensor, [&](std::byte* element, std::byte*) {
    store_value(element, tensor.type, tensor.quantization, values[index++ % values.size()]);
  });
}

Tensor batch_item(const Tensor& tensor, std::size_t index, std::size_t axis) {
  Tensor item = tensor;
  item.shape[axis] = 1;
  item.data = static_cast<std::byte*>(tensor.data) + static_cast<std::int64_t>(index) * tensor.strides[axis];
  return item;
}

Tensor as_float32(const Tensor& tensor) {
  if (tensor.type == DataType::float32 && is_dense(tensor)) return tensor;
  Tensor floats = Tensor::allocate({.name = tensor.name, .shape = tensor.shape, .layout = tensor.layout});
  copy_values(tensor, floats);
  return floats;
}

}  // namespace inferry
