#pragma once

#include "pipeline/stages/sink.h"

namespace inferry::pipeline {

/// The input's picture with what all its models found, fit to be kept. Empty until `result` is its last.
std::optional<Result> overlay_of(const Result& result, const Origin& origin);

/// The picture with its results on it, no larger than people watch or brokers take.
std::string preview_jpeg(const Result& result, int longest_side = 1280);

}  // namespace inferry::pipeline
