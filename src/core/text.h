#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace inferry {

std::string lower(std::string_view text);
std::string_view trim(std::string_view text);

/// The trimmed, non-empty pieces between any of the `separators`.
std::vector<std::string> split(std::string_view text, std::string_view separators);
std::string join(std::span<const std::string> parts, std::string_view separator = ", ");

/// Trims, and turns line breaks and other control characters into single spaces.
std::string one_line(std::string_view text);

/// Removes one character from the front of `text`. A byte that is not UTF-8 gives U+FFFD.
char32_t pop_code_point(std::string_view& text);
void append_utf8(std::string& text, char32_t code_point);

/// Appends `text` as a JSON string, which is a TOML string too.
void append_quoted(std::string& out, std::string_view text);
std::string quote(std::string_view text);

/// `did you mean "a" or "b"?` with the candidates nearest to `wrong`, or all of them if they are few.
std::string suggest(std::string_view wrong, std::span<const std::string> candidates);

/// Empty unless the whole text is a number.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// From true, yes, on, 1 and their opposites, in any case.
std::optional<bool> parse_bool(std::string_view text);

/// Empty when the variable is unset or blank.
std::optional<std::string> environment(const char* name);

}  // namespace inferry
