#pragma once

#include <string>
#include <string_view>

namespace inferry {

/// 128 bits in hexadecimal, to tell contents apart. It is fast, and no defence against forgery.
std::string digest_of(std::string_view bytes);

}  // namespace inferry
