#include "core/text.h"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/error.h"
#include "core/unicode.h"

namespace inferry {
namespace {

constexpr char32_t replacement_character = 0xFFFD;

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n\v\f";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (const auto part = trim(text.substr(0, end)); !part.empty()) parts.emplace_back(part);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string one_line(std::string_view text) {
  std::string result;
  for (const char c : trim(text)) {
    if (static_cast<unsigned char>(c) >= ' ' && c != '\x7f') {
      result += c;
    } else if (!result.ends_with(' ')) {
      result += ' ';
    }
  }
  return result;
}

char32_t pop_code_point(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  const std::size_t trailing = lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 1;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < trailing) return replacement_character;
  char32_t value = lead & (0x3FU >> trailing);
  for (const char c : text.substr(0, trailing)) {
    const auto byte = static_cast<unsigned char>(c);
    if ((byte & 0xC0U) != 0x80) return replacement_character;
    value = value << 6U | (byte & 0x3FU);
  }
  const char32_t shortest = trailing == 3 ? 0x10000 : trailing == 2 ? 0x800 : 0x80;
  if (value < shortest || value > 0x10FFFF || (value >= 0xD800 && value <= 0xDFFF)) {
    return replacement_character;
  }
  text.remove_prefix(trailing);
  return value;
}

void append_utf8(std::string& text, char32_t code_point) {
  const unsigned trailing = code_point < 0x80 ? 0 : code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  const unsigned lead_bits = trailing == 0 ? 0 : 0xFF80U >> trailing;
  text += static_cast<char>(lead_bits | code_point >> (6 * trailing));
  for (unsigned i = trailing; i-- > 0;) text += static_cast<char>(0x80U | (code_point >> (6 * i) & 0x3FU));
}

Decoded decode_text(std::string_view bytes) {
  const char* encoding = is_utf16(bytes) ? "UTF-16" : "UTF-8";
  bytes = without_utf8_mark(bytes);
  std::string text(is_utf16(bytes) ? bytes.size() / 2 * 3 : bytes.size(), '\0');
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    fail("this system's iconv cannot read {}; save the file as UTF-8", encoding);
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv(converter, &in, &unread, &out, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return {std::move(text), unread == 0};
}

std::string encoding_problem(std::string_view bytes, std::int64_t line) {
  if (is_utf16(bytes))
    return fmt::format("line {} is not valid UTF-16; copy the file again, or save it as UTF-8", line);
  return fmt::format(
      "line {} is not UTF-8; save the file as UTF-8, or convert it with `iconv -f ENCODING -t UTF-8`, where "
      "ENCODING is its own, such as GBK, SHIFT_JIS or CP1252",
      line);
}

std::string with_unix_line_ends(std::string_view text) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (!text.substr(i).starts_with("\r\n")) result += text[i] == '\r' ? '\n' : text[i];
  }
  return result;
}

void append_quoted(std::string& out, std::string_view text) {
  out += '"';
  while (!text.empty()) {
    const char32_t c = pop_code_point(text);
    if (c == '"' || c == '\\') out += '\\';
    if (c < ' ' || c == 0x7F) {
      out += fmt::format("\\u{:04x}", static_cast<unsigned>(c));
    } else {
      append_utf8(out, c);
    }
  }
  out += '"';
}

std::string quote(std::string_view text) {
  std::string result;
  append_quoted(result, text);
  return result;
}

std::string suggest(std::string_view wrong, std::span<const std::string> candidates) {
  if (candidates.empty()) return "there are none";
  const std::string wanted = lower(wrong.substr(0, 256));
  std::vector<std::pair<std::size_t, std::string_view>> ranked;
  for (const std::string& candidate : candidates) {
    const std::string name = lower(candidate);
    // A fragment of a long layer name is nearer than its edit distance says.
    const bool fragment = wanted.size() > 2 && name.find(wanted) != std::string::npos;
    const std::size_t distance = edit_distance(wanted, name);
    // So is a key that was written at length: "confidence" for "conf", or "input_size" for "size".
    const bool is_part = name.size() > 2 && (wanted.starts_with(name) || wanted.ends_with("_" + name));
    ranked.emplace_back(fragment  ? (distance + 7) / 8
                        : is_part ? std::min<std::size_t>(distance, 2)
                                  : distance,
                        candidate);
  }
  std::ranges::stable_sort(ranked, {}, &decltype(ranked)::value_type::first);

  const bool near = ranked[0].first <= std::max<std::size_t>(2, wanted.size() / 3);
  const bool list_all = !near && ranked.size() <= 8;
  std::vector<std::string> names;
  for (const auto& [distance, name] : ranked) {
    if (!list_all && (names.size() == 3 || distance > ranked[0].first + 1)) break;
    names.push_back(quote(name));
  }
  return list_all ? "the choices are " + join(names) : fmt::format("did you mean {}?", join(names, " or "));
}

std::optional<bool> parse_bool(std::string_view text) {
  const std::string word = lower(trim(text));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  return word == "false" || word == "no" || word == "off" || word == "0" ? std::optional(false)
                                                                         : std::nullopt;
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || trim(value).empty()) return std::nullopt;
  return value;
}

}  // namespace inferry
