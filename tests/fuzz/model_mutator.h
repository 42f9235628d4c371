#pragma once

#include <string>
#include <string_view>

namespace inferry::fuzz {

/// An ONNX file with a few fields changed, added or removed. It still parses.
std::string mutate_model(std::string_view bytes, unsigned seed);

}  // namespace inferry::fuzz
