// ONNX's numbers for element types, which ONNX Runtime's API uses too.
#pragma once

#include <array>
#include <optional>
#include <utility>

#include "inferry/tensor.h"

namespace inferry::graph {

inline constexpr std::array<std::pair<int, DataType>, 12> onnx_types{{{1, DataType::float32},
                                                                      {2, DataType::uint8},
                                                                      {3, DataType::int8},
                                                                      {4, DataType::uint16},
                                                                      {5, DataType::int16},
                                                                      {6, DataType::int32},
                                                                      {7, DataType::int64},
                                                                      {9, DataType::boolean},
                                                                      {10, DataType::float16},
                                                                      {11, DataType::float64},
                                                                      {12, DataType::uint32},
                                                                      {13, DataType::uint64}}};

inline std::optional<DataType> from_onnx_type(int number) {
  for (const auto& [onnx, ours] : onnx_types) {
    if (onnx == number) return ours;
  }
  return std::nullopt;
}

inline int to_onnx_type(DataType type) {
  for (const auto& [onnx, ours] : onnx_types) {
    if (ours == type) return onnx;
  }
  return 0;
}

}  // namespace inferry::graph
