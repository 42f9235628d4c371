#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "inferry/export.h"

namespace inferry {

enum class DataType {
  float32,
  float16,
  float64,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  boolean
};

/// The order of a picture's axes; `any` where the model does not say.
enum class Layout { any, nchw, nhwc };

/// An axis that is not known until the model runs is `dynamic`.
using Shape = std::vector<std::int64_t>;
inline constexpr std::int64_t dynamic = -1;

/// real value = (stored value - zero_point) * scale
struct Quantization {
  float scale = 1;
  std::int32_t zero_point = 0;

  bool operator==(const Quantization&) const = default;
};

/// The bits of an IEEE half-precision number.
struct INFERRY_API Float16 {
  std::uint16_t bits = 0;

  static Float16 from(float value);
  float to_float() const;
};

template <class T>
constexpr DataType data_type_of() {
  using U = std::remove_cv_t<T>;
  static_assert(std::is_arithmetic_v<U> || std::is_same_v<U, Float16>, "not an element type");
  if (std::is_same_v<U, bool>) return DataType::boolean;
  if (std::is_same_v<U, Float16>) return DataType::float16;
  if (std::is_floating_point_v<U>) return sizeof(U) == 4 ? DataType::float32 : DataType::float64;
  if (sizeof(U) == 1) return std::is_signed_v<U> ? DataType::int8 : DataType::uint8;
  if (sizeof(U) == 2) return std::is_signed_v<U> ? DataType::int16 : DataType::uint16;
  if (sizeof(U) == 4) return std::is_signed_v<U> ? DataType::int32 : DataType::uint32;
  return std::is_signed_v<U> ? DataType::int64 : DataType::uint64;
}

struct TensorInfo {
  std::string name{};
  DataType type = DataType::float32;
  Shape shape{};
  Layout layout = Layout::any;
  std::optional<Quantization> quantization{};
};

/// A described piece of memory. Copies share it, as spans do, so `const` does not protect the elements.
struct INFERRY_API Tensor : TensorInfo {
  std::vector<std::int64_t> strides{};  ///< Bytes from one index to the next, for each axis.
  void* data = nullptr;
  std::shared_ptr<void> owner{};  ///< Keeps `data` alive; empty for borrowed memory.

  /// New zeroed memory, aligned for any runtime.
  static Tensor allocate(TensorInfo info);

  /// Borrows `size` bytes of dense memory, which must outlive every use of the tensor.
  static Tensor wrap(void* data, std::size_t size, DataType type, Shape shape);

  /// Borrows the elements of a vector, array or span.
  template <class Contiguous>
  static Tensor wrap(Contiguous& elements, Shape shape) {
    using T = std::remove_reference_t<decltype(*std::data(elements))>;
    return wrap(const_cast<std::remove_cv_t<T>*>(std::data(elements)), std::size(elements) * sizeof(T),
                data_type_of<T>(), std::move(shape));
  }

  std::size_t element_count() const;
  std::size_t byte_size() const;

  /// The elements in place. Throws unless `T` is the tensor's type and its memory is dense.
  template <class T>
  std::span<T> values() const {
    return {static_cast<T*>(dense_data(data_type_of<T>())), element_count()};
  }

  /// The real values, from any type, with quantization undone.
  std::vector<float> to_floats() const;

  /// A dense copy that owns its memory.
  Tensor clone() const;

 private:
  void* dense_data(DataType expected) const;
};

INFERRY_API std::size_t size_of(DataType type);
INFERRY_API std::string_view to_string(DataType type);
INFERRY_API std::string_view to_string(Layout layout);

/// Such as "float32 [1,3,?,?]".
INFERRY_API std::string describe(const TensorInfo& info);

}  // namespace inferry
