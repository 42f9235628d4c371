#pragma once

#include <algorithm>
#include <cstdint>

#include "core/text.h"

namespace inferry::server {

struct ByteRange {
  std::uint64_t first = 0;
  std::uint64_t count = 0;  ///< 0 if the file has none of it.
};

/// What a Range header asks of a file of that size. Empty where the whole is sent, which HTTP allows for
/// several ranges and for what cannot be read.
inline std::optional<ByteRange> range_in(std::string_view header, std::uint64_t size) {
  constexpr std::string_view unit = "bytes=";
  const std::size_t dash = header.find('-');
  if (!header.starts_with(unit) || dash == std::string_view::npos) return std::nullopt;
  const std::string_view from = header.substr(unit.size(), dash - unit.size());
  const std::string_view to = header.substr(dash + 1);
  const auto first = parse_number<std::uint64_t>(from);
  const auto last = parse_number<std::uint64_t>(to);
  if (from.empty() && last) return ByteRange{size - std::min(*last, size), std::min(*last, size)};
  if (!first || (!to.empty() && (!last || *last < *first))) return std::nullopt;
  if (*first >= size) return ByteRange{};
  return ByteRange{*first, std::min(last.value_or(size), size - 1) - *first + 1};
}

}  // namespace inferry::server
