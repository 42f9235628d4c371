#pragma once

#include "pipeline/stages/sink.h"

namespace inferry::pipeline {

/// Writes each result's map, embedding or only tensor to a .npy file of its own: `path` and numbered files
/// after it, or files in that folder by their sources' names. Throws if no model gives such an array.
SinkPtr open_array_sink(const std::string& path, const SinkContext& context);

}  // namespace inferry::pipeline
