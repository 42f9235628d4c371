#pragma once

#include <string_view>

namespace inferry {

/// Copying and printing JSON recurse, so deeper text could overflow the stack.
inline constexpr int max_json_depth = 32;

inline bool is_too_deep(std::string_view json) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if ((c == '[' || c == '{') && ++depth > max_json_depth) return true;
    if (c == ']' || c == '}') --depth;
  }
  return false;
}

}  // namespace inferry
