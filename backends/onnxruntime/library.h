// Finds and starts the ONNX Runtime library. It is loaded at run time, so users can bring their own build.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <string>

#include "runtime/backend.h"

namespace inferry::onnxruntime {

/// Makes the Ort:: classes usable, and returns the library's version.
std::string load_library(const runtime::Host& host);

/// An environment whose messages go to the host's log.
Ort::Env create_environment(const runtime::Host& host);

}  // namespace inferry::onnxruntime
