#include "config/documents/setting.h"

#include <toml++/toml.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace inferry {
namespace {

/// toml++ takes time by the square of the tables that dotted keys make.
constexpr std::size_t most_keys = 100'000;

/// For a message.
std::string shortened(std::string_view text) {
  constexpr std::size_t most_bytes = 200;
  std::string_view rest = text;
  while (!rest.empty() && text.size() - rest.size() < most_bytes) pop_code_point(rest);
  return std::string(text.substr(0, text.size() - rest.size())) + (rest.empty() ? "" : "...");
}

using Units = std::map<std::string, double>;

/// Negative unless the text is a number and one of the units.
double quantity_in(std::string_view text, const Units& units) {
  const std::size_t end = text.find_last_of("0123456789.") + 1;
  const auto unit = units.find(lower(trim(text.substr(end))));
  return unit == units.end() ? -1 : parse_number<double>(text.substr(0, end)).value_or(-1) * unit->second;
}

/// The value as TOML wants it, if it is `True`, `640x384`, `.5`, `30d`, or a word or path without quotes.
std::string respelled(std::string_view word) {
  if (lower(word) == "true" || lower(word) == "false") return lower(word);
  const bool is_size = word.find_first_of("123456789") == 0 &&
                       word.find_first_of("xX") != std::string::npos &&
                       word.find_first_not_of("0123456789xX ") == std::string::npos;
  const bool is_bare = word.find_first_of(" \t") == std::string::npos &&
                       lower(word).find_first_of("abcdefghijklmnopqrstuvwxyz./~") == 0;
  const std::size_t unit = word.find_first_not_of("0123456789. ");
  const bool has_unit = unit > 0 && unit != std::string::npos &&
                        lower(word).find_first_not_of("abdghikmnsty", unit) == std::string::npos;
  return is_size || is_bare || has_unit ? quote(word) : std::string(word);
}

/// Checks the limits, since toml++ overflows its stack on a long dotted key, and respells values as people
/// type them. Lines keep their numbers.
std::string prepared(std::string_view text) {
  check_document_size(text.size());
  std::string result;
  std::size_t dots = 0;
  std::size_t keys = 0;
  std::size_t values = 0;
  while (!text.empty()) {
    const char c = text[0];
    const bool is_quote = c == '"' || c == '\'';
    const std::size_t length = is_quote   ? quoted_length(text)
                               : c == '#' ? std::min(text.find('\n'), text.size())
                                          : 1;
    result += text.substr(0, length);
    text.remove_prefix(length);
    if (c == '.') check_document_depth(++dots);
    if (c == ',') check_document_values(++values);
    if (c == '=' || c == ']') keys += 1 + dots;
    if (c == '=' || c == ']' || c == ',' || c == '\n') dots = 0;
    if (keys > most_keys)
      fail("it has more than {} keys and lists, which is the limit; check that it is the right file",
           most_keys);
    if (c != '=') continue;
    const std::string_view value = text.substr(0, text.find_first_of("\n#,}=[{\"'"));
    // A password or a path may hold a #, which must not pass for a comment.
    const bool is_cut = text.substr(value.size()).starts_with('#') && !value.ends_with(' ') &&
                        value.find_first_of(":/") != std::string::npos;
    if (const std::string word = respelled(trim(value)); word != trim(value) && !is_cut) {
      result += word;
      text.remove_prefix(value.size());
    }
  }
  return result;
}

Setting convert(std::string key, const toml::node& node, const fs::path& file, std::size_t depth) {
  if (node.is_table() || node.is_array()) check_document_depth(depth);
  Setting setting{.key = std::move(key), .file = file, .line = static_cast<int>(node.source().begin.line)};
  if (const auto* table = node.as_table()) {
    setting.kind = Setting::Kind::table;
    for (const auto& [name, value] : *table)
      setting.items.push_back(convert(std::string(name.str()), value, file, depth + 1));
    std::ranges::stable_sort(setting.items, {}, &Setting::line);
  } else if (const auto* array = node.as_array()) {
    setting.kind = Setting::Kind::list;
    for (const toml::node& value : *array)
      setting.items.push_back(convert(shortened(setting.key), value, file, depth + 1));
  } else {
    node.visit([&](const auto& value) {
      using Value = decltype(value);
      if constexpr (toml::is_string<Value> || toml::is_number<Value> || toml::is_boolean<Value>) {
        setting.text = fmt::format("{}", value.get());
      } else {
        setting.reject("dates and times mean nothing here; put the value in quotes");
      }
    });
  }
  return setting;
}

std::string_view cure_for(std::string_view text, std::size_t line) {
  for (; line > 1; --line) text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  text = text.substr(0, text.find('\n'));
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (has("“") || has("”") || has("‘") || has("’")) return "use straight quotes";
  if (has("\u00A0")) return "replace its no-break spaces with plain ones";
  if (has("\\")) return "write paths with / or in 'single quotes'";
  return "write each line as key = value, once, with texts in quotes";
}

}  // namespace

Setting Setting::parse(const std::string& text, const fs::path& file) {
  try {
    return convert("", toml::parse(prepared(text)), file, 1);
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    fail_usage("{}: {}", file.string(), error.what());
  } catch (const toml::parse_error& error) {
    const std::size_t line = error.source().begin.line;
    fail_usage("{}:{}: this is not TOML ({}); {}", file.string(), line, one_line(error.description()),
               cure_for(text, line));
  }
}

std::string Setting::name() const {
  std::string normal = lower(trim(key));
  std::ranges::replace(normal, '-', '_');
  return normal;
}

void Setting::reject(std::string_view problem) const {
  fail_usage("{}{}: {}", file.empty() ? "" : fmt::format("{}:{}: ", file.string(), line),
             one_line(shortened(key)), problem);
}

void Setting::expect(std::string_view what) const {
  const char* compound = kind == Kind::list ? "this list" : "a table";
  reject(fmt::format("expected {}, not {}", what, kind == Kind::scalar ? quote(shortened(text)) : compound));
}

void Setting::reject_doubled_keys() const {
  std::map<std::string, int> lines;
  for (const Setting& entry : items) {
    const auto [first, is_new] = lines.emplace(entry.name(), entry.line);
    if (!is_new) entry.reject(fmt::format("line {} has this key already; keep one of them", first->second));
  }
}

std::string Setting::variable() const {
  return text.starts_with("${") && text.find('}') == text.size() - 1 ? text.substr(2, text.size() - 3) : "";
}

const std::string& Setting::as_text() const {
  if (kind != Kind::scalar) expect("one value");
  return text;
}

std::string Setting::as_text_or_variable() const {
  if (variable().empty()) return as_text();
  const std::optional<std::string> value = environment(variable().c_str());
  if (!value) reject("the environment variable " + variable() + " is not set; set it");
  return *value;
}

bool Setting::as_bool() const {
  if (const std::optional<bool> value = parse_bool(as_text())) return *value;
  expect("true or false");
}

double Setting::as_seconds(double most) const {
  static const Units units{{"", 1},     {"ms", 1e-3}, {"s", 1},       {"min", 60},
                           {"h", 3600}, {"d", 86400}, {"day", 86400}, {"days", 86400}};
  const double value = quantity_in(as_text(), units);
  if (!(value >= 0 && value <= most))
    expect(R"(a time in seconds or with its unit, such as 0.2, "200ms", "5min", "12h" or "7d")");
  return value;
}

std::int64_t Setting::as_bytes() const {
  static const Units units{{"b", 1},        {"k", 1e3},      {"kb", 1e3},    {"m", 1e6},   {"mb", 1e6},
                           {"g", 1e9},      {"gb", 1e9},     {"t", 1e12},    {"tb", 1e12}, {"kib", 0x1p10},
                           {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  if (trim(as_text()) == "0") return 0;
  const double value = quantity_in(text, units);
  if (!(value >= 1 && value <= 1e18)) expect(R"(a size with its unit, such as "500MB" or "20GB")");
  return std::llround(value);
}

fs::path Setting::as_path() const {
  if (trim(as_text()).empty()) expect("a path");
  const auto home = environment("HOME");
  if (home && text.starts_with("~/")) return fs::path(*home) / text.substr(2);
  return file.parent_path() / text;
}

std::vector<Setting> Setting::as_list(std::string_view separators) const {
  if (kind == Kind::table) expect("a list");
  std::vector<Setting> scalars;
  for (const Setting& item : items) {
    if (item.kind == Kind::scalar) {
      scalars.push_back(item);
    } else {
      std::ranges::move(item.as_list(separators), std::back_inserter(scalars));
    }
  }
  const auto separates = [&](char c) { return separators.find(c) != std::string_view::npos; };
  if (static_cast<std::size_t>(std::ranges::count_if(text, separates)) > most_document_values)
    expect(fmt::format("at most {} values", most_document_values));
  for (std::string& piece : split(text, separators)) {
    scalars.push_back({.key = shortened(key), .text = std::move(piece), .file = file, .line = line});
  }
  return scalars;
}

std::vector<std::string> Setting::as_texts(std::string_view separators) const {
  std::vector<std::string> texts;
  for (Setting& item : as_list(separators)) texts.push_back(std::move(item.text));
  return texts;
}

std::vector<Setting> Setting::as_entries() const {
  if (kind == Kind::table) return items;
  std::vector<Setting> entries = as_list("");
  for (Setting& entry : entries) {
    const std::size_t sign = entry.text.find('=');
    if (sign == 0 || sign == std::string::npos) entry.expect("NAME=VALUE");
    entry.key = trim(entry.text.substr(0, sign));
    entry.text.erase(0, sign + 1);
  }
  return entries;
}

std::size_t Setting::as_choice(std::span<const std::string_view> choices) const {
  const auto found = std::ranges::find(choices, Setting{.key = as_text()}.name());
  if (found == choices.end()) expect(fmt::format("one of {}", fmt::join(choices, ", ")));
  return found - choices.begin();
}

}  // namespace inferry
