#include "config/documents/document.h"

#include <algorithm>

#include "core/error.h"

namespace inferry {

void check_document_size(std::size_t bytes) {
  if (bytes > most_document_bytes)
    fail("it has more than {} MB, which is the limit; check that it is the right file",
         most_document_bytes >> 20U);
}

void check_document_values(std::size_t values) {
  if (values > most_document_values)
    fail("it has more than {} values, which is the limit; check that it is the right file",
         most_document_values);
}

void check_document_depth(std::size_t depth) {
  if (depth > deepest_document)
    fail("it nests more than {} deep, which is the limit; check that it is the right file", deepest_document);
}

std::size_t quoted_length(std::string_view text) {
  const char quote = text[0];
  const std::size_t quotes = text.starts_with(std::string(3, quote)) ? 3 : 1;
  for (std::size_t i = quotes; i < text.size(); i += text[i] == '\\' && quote == '"' ? 2 : 1) {
    if (text[i] != quote) continue;
    if (quotes == 1) return i + 1;
    const std::size_t end = std::min(text.find_first_not_of(quote, i), text.size());
    if (end - i >= quotes) return end;
  }
  return text.size();
}

}  // namespace inferry
