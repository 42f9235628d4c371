#pragma once

#include <optional>
#include <string_view>

namespace inferry::pipeline {

/// The most pixels that any header in a picture's file asks for, without decoding it. 0 if it has no such
/// header, and nothing if it is no picture of a known format. Two sides may multiply to more than 64 bits.
std::optional<double> pixels_claimed_by(std::string_view file);

}  // namespace inferry::pipeline
