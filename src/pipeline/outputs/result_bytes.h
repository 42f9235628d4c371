// The memory that a result holds while it waits for a sink.
#pragma once

#include "inferry/result.h"

namespace inferry::pipeline {

/// About as many as all that its models found has, without the picture.
std::size_t bytes_of_findings(const Result& result);

/// Its maps, and those of its crops, keep only what their JSON has.
void drop_map_pixels(Result& result);

}  // namespace inferry::pipeline
