// What differs between OpenVINO's devices. It needs none of its headers, so it is tested without a device.
#pragma once

#include "runtime/backend.h"

namespace inferry::openvino {

inline bool is_npu(const std::string& device) { return device.substr(0, device.find('.')) == "npu"; }

/// The precision to ask for, since the default is a lower one wherever the processor has it. The NPU refuses
/// float32 and bfloat16, so it is asked for none, and a user who expects those is told.
inline std::optional<Precision> precision_hint(const runtime::CompileRequest& request) {
  if (!is_npu(request.device)) return request.precision;
  if (request.precision != Precision::float16)
    request.warn("the npu computes in half precision; `inferry verify` shows what that changes");
  return std::nullopt;
}

}  // namespace inferry::openvino
