// The small texts that describe a model or a run: recipes, run files, labels and metadata. Anyone may have
// written them, so each is measured before a parser spends memory or stack on it. Errors name no file.
#pragma once

#include "io/files.h"

namespace inferry {

inline constexpr std::size_t most_document_bytes = 16 << 20;
inline constexpr std::size_t most_document_values = 500'000;
inline constexpr std::size_t deepest_document = 32;

/// Its errors do name the file.
inline std::string read_document(const fs::path& file) { return read_text(file, most_document_bytes); }

void check_document_size(std::size_t bytes);
void check_document_values(std::size_t values);
void check_document_depth(std::size_t depth);

/// The length of the JSON or TOML string that `text` starts with, quotes included.
std::size_t quoted_length(std::string_view text);

}  // namespace inferry
