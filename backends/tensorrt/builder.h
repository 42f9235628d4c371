#pragma once

#include "library.h"
#include "support/options.h"

namespace inferry::tensorrt {

/// A plan for the current GPU or one of its DLA cores, from the request's ONNX model. `gpu` names that GPU,
/// for the timing cache.
std::string build_plan(Library& library, const runtime::CompileRequest& request,
                       const backends::Options& options, const std::string& gpu, std::optional<int> dla);

}  // namespace inferry::tensorrt
