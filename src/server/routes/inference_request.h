// The Open Inference Protocol's request, with the extension for binary tensors.
#pragma once

#include <array>

#include "inferry/tensor.h"

namespace inferry::server {

/// The protocol's names, in the order of `DataType`.
inline constexpr std::array<std::string_view, 12> kserve_types{
    "FP32", "FP16", "FP64", "INT8", "UINT8", "INT16", "UINT16", "INT32", "UINT32", "INT64", "UINT64", "BOOL"};

/// A quantized tensor is sent and taken as its real values.
inline std::string_view kserve_type_of(const TensorInfo& tensor) {
  return kserve_types.at(static_cast<std::size_t>(tensor.quantization ? DataType::float32 : tensor.type));
}

inline constexpr const char* json_length_header = "Inference-Header-Content-Length";

struct InferenceRequest {
  struct Output {
    std::string name{};
    bool is_binary = false;
  };

  std::optional<std::string> id{};
  std::vector<Tensor> inputs{};
  std::vector<Output> outputs{};  ///< Empty for all.
  bool binary_by_default = false;
  double timeout = 0;  ///< In seconds.
};

/// `json_length` is that header's value, if binary tensors follow the JSON. Throws `UsageError`, or a
/// `Refusal` before it would allocate more than `most_bytes` for tensors.
InferenceRequest parse_inference_request(std::string_view body, std::string_view json_length,
                                         std::size_t most_bytes);

}  // namespace inferry::server
