// What was compiled or checked once, by the digest of all that it depends on. The cache changes speed only:
// nothing here throws, and a damaged entry is removed.
#pragma once

#include <optional>
#include <string>

namespace inferry::runtime::cache {

std::optional<std::string> load(const std::string& key);

/// Whether `store` could succeed, so that the caller need not make what cannot be kept.
bool is_writable();

/// Other processes see the entry whole or not at all. The least recently used ones make room.
void store(const std::string& key, std::string_view bytes);

}  // namespace inferry::runtime::cache
