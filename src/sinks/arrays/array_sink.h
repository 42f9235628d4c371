#pragma once

#include "pipeline/stages/sink.h"

namespace inferry::pipeline {

/// Writes each map, embedding or only tensor, of a result or of a cascade's crop, to a .npy file of its own:
/// `path` and numbered files after it, or files in that folder by their sources' names. Throws if no model
/// gives such an array.
SinkPtr open_array_sink(const std::string& path, const SinkContext& context);

}  // namespace inferry::pipeline
