// The .ferry format, which docs/reference/engines.md specifies. What was once written must always be read.
#pragma once

#include "runtime/model_files/artifact.h"

namespace inferry::runtime {

bool is_engine_file(std::string_view bytes, const fs::path& path);

/// Checks every checksum.
std::vector<Artifact> read_engine(std::string_view bytes, const std::string& name, const fs::path& path);

std::string write_engine(const std::vector<Artifact>& artifacts);

}  // namespace inferry::runtime
