#pragma once

#include <string>

namespace inferry::pipeline {

/// It holds no name or label: its scripts fetch those, and set them as text.
std::string live_page();

// Its scripts, which share their names.
extern const std::string_view watching_script;
extern const std::string_view sketching_script;
extern const std::string_view dropping_script;

}  // namespace inferry::pipeline
